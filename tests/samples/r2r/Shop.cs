// Each member here gives the compiler a reason to emit one more kind of code or table.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Units;

namespace Shop;

public interface IPriced
{
    int Price { get; }
}

public class Item : IPriced
{
    public int Price { get; set; }

    public virtual string Describe() => "an item";
}

public class Cart
{
    private readonly List<Item> items = new();
    private static readonly object Gate = new();
    [ThreadStatic] private static int depth;

    public int Total(int count)
    {
        return checked(items.Sum(i => i.Price) * count);
    }

    public int Total(IPriced first, Item second)
    {
        Console.WriteLine(second.Describe());
        return first.Price + Tax.On(second.Price) + Tax.Twice(depth++);
    }

    public static string Greet(string name)
    {
        return string.Concat("Hello, \"caf\u00e9\"\n", name, "\u001b[31m");
    }

    public bool Pay(string card)
    {
        try
        {
            Charge(card);
            return true;
        }
        catch (ArgumentException error) when (error.ParamName == "card")
        {
            Console.WriteLine("bad card");
        }
        catch (InvalidOperationException)
        {
            Console.WriteLine("declined");
        }
        finally
        {
            Console.WriteLine(Gate);
        }
        return false;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Charge(string card)
    {
        if (card.Length != 16)
        {
            throw new ArgumentException("too short", "card");
        }
        Console.WriteLine(card);
    }

    public static int CountFree(Item[] all)
    {
        int free = 0;
        foreach (Item item in all)
        {
            if (item.Price == 0)
            {
                free++;
            }
        }
        return free;
    }

    public static double Discount(int tier, double price)
    {
        switch (tier)
        {
            case 0: return price;
            case 1: return price * 0.95;
            case 2: return price * 0.9 - 1.5;
            case 3: return price / 1.25;
            case 4: return price - 20.25;
            default: return -1;
        }
    }

    public static Item Find(object any) => any as Item ?? (Item)((Func<object>)any)();

    public static Money Reprice(Box<Money> box, Money money) => box.Swap(money);

    public IEnumerable<string> Lines()
    {
        foreach (Item item in items)
        {
            yield return item.Describe();
        }
    }
}

public class Shelf<TKey>
{
    public class Row<TValue>
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public TExtra Put<TExtra>(TKey key, List<TValue> values, TExtra extra) => extra;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public TKey[] Make(int size) => new TKey[size];
}

public static unsafe class Stock
{
    public static long Fill()
    {
        new Shelf<string>().Make(2);
        return new Shelf<int>.Row<byte>().Put<long>(1, null, 2);
    }

    public static bool Shapes(ref int a, out long b, in Guid c, int? d, (string, bool) e, byte[][,] f,
                              char* g, delegate*<int, void> h, nuint i, decimal j)
    {
        b = a;
        return e.Item2;
    }

    public static int Checksum(string label, int size)
    {
        byte* scratch = stackalloc byte[size];
        fixed (char* text = label)
        {
            return Mix(scratch, text);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Mix(byte* scratch, char* text) => *scratch + *text;

    [UnmanagedCallersOnly]
    public static int Callback(int value) => Tax.On(value);

    public static void Clear(Guid[] ids) => ids[0] = ids[1] = default;
}
