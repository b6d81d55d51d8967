// Sequence points that are hidden, span lines, or lie in another document.
public static class Ledger
{
    public static int Post(int amount)
    {
        int balance = amount +
            1;
#line hidden
        balance *= 2;
#line 500 "Made Up.g.cs"
        balance -= 3;
#line default
        {
            int fee = balance / 4;
            balance -= fee;
        }
        return balance;
    }
}
