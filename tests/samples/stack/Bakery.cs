// Parks a thread in each kind of frame, prints "ready", reads a line, and then does as it says:
// "throw", "fault", "overflow" or "fail". The arguments THREADS DEPTH MEGABYTES add a crowd and a
// large heap. Tests find a line by the comment at its end.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Bakery;

sealed class Loaf(int grams)
{
    public int Grams = grams;
}

static class Rack<T> where T : class
{
    [MethodImpl(NoInlining)]
    public static int Hold(T item) => Program.Park() + new List<T> { item }.Count; // hold
}

static unsafe class Program
{
    static readonly SemaphoreSlim Arrivals = new(0);

    static void Main(string[] args)
    {
        int[] sizes = args.Length == 3 ? Array.ConvertAll(args, int.Parse) : [3, 20, 0];
        var flour = new List<byte[]>();
        while (flour.Count < sizes[2])
        {
            flour.Add(new byte[1 << 20]);
            flour[^1].AsSpan().Fill(1);
        }
        for (int i = 0; i < sizes[0]; i++)
            Start($"kneader {i}", () => Knead(new Loaf(500), sizes[1]));
        Start("rack", () => Rack<Loaf>.Hold(new Loaf(750)));
        Start("catch", InCatch);
        Start("filter", InFilter);
        Start("callback", InCallback);

        Console.WriteLine("ready");
        switch (Console.ReadLine()) // read
        {
            case "throw": TakeOrder("a dozen"); break;
            case "fault": strlen(0); break; // fault
            case "overflow": Rise(0); break;
            case "fail": Environment.FailFast("The oven is on fire"); break;
        }
        GC.KeepAlive(flour);
    }

    static void Start(string name, Func<int> scene)
    {
        new Thread(() => scene(), 256 << 10) { Name = name, IsBackground = true }.Start();
        Arrivals.Wait();
    }

    [MethodImpl(NoInlining)]
    public static int Park()
    {
        Arrivals.Release();
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }

    [MethodImpl(NoInlining)]
    static int Knead(Loaf loaf, int turns) => (turns == 1 ? Park() : Knead(loaf, turns - 1)) + loaf.Grams;

    [MethodImpl(NoInlining)]
    static int Burn(string oven) => throw new TimeoutException("burnt in the " + oven);

    [MethodImpl(NoInlining)]
    static int InCatch()
    {
        var rye = new Loaf(600);
        try
        {
            return Burn("left oven");
        }
        catch (TimeoutException)
        {
            return Park() + Weigh(rye); // catch
        }
    }

    [MethodImpl(NoInlining)]
    static int InFilter()
    {
        var spelt = new Loaf(400);
        try
        {
            return Burn("right oven");
        }
        catch (TimeoutException) when (Park() == 0)
        {
            return spelt.Grams;
        }
    }

    [MethodImpl(NoInlining)]
    static int InCallback()
    {
        int* weights = stackalloc int[] { 2, 1 };
        qsort(weights, 2, sizeof(int), &Compare);
        return weights[0];
    }

    [UnmanagedCallersOnly]
    static int Compare(int* left, int* right) => Park() + *left - *right;

    [MethodImpl(NoInlining)]
    static int TakeOrder(string count)
    {
        try
        {
            return int.Parse(count); // parse
        }
        catch (FormatException error)
        {
            throw new InvalidOperationException($"Cannot bake {count} loaves", error);
        }
    }

    [MethodImpl(NoInlining)]
    static int Rise(int height)
    {
        Span<int> air = stackalloc int[1024];
        air[0] = height;
        return Rise(height + 1) + air[0];
    }

    [MethodImpl(NoInlining)]
    static int Weigh(Loaf loaf) => loaf.Grams;

    [DllImport("libc")]
    static extern nuint strlen(nint text);

    [DllImport("libc")]
    static extern void qsort(int* items, nuint count, nuint size, delegate* unmanaged<int*, int*, int> compare);
}
