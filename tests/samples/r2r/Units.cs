// A second assembly, so that the Shop sample has something to refer to.
namespace Units;

public struct Money
{
    public long Cents;
    public string Currency;

    public readonly bool IsFree => Cents == 0;
}

public class Box<T>
{
    public T Value;

    [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
    public T Swap(T next)
    {
        T last = Value;
        Value = next;
        return last;
    }
}

public static class Tax
{
    [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
    public static int On(int amount) => amount / 5;

    public static int Twice(int amount) => amount * 2;
}
