// Compiled with NativeAOT by the tests, which find lines by the comments that start with "at:".

using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Harbor;

public sealed class AgroundException(string message) : Exception(message);

public interface IVessel
{
    int Draught();
}

public sealed class Ferry : IVessel
{
    public int Draught() => 4;
}

public sealed class Tanker : IVessel
{
    public int Draught() => 20;
}

public sealed class Tug : IVessel
{
    public int Draught() => 3;
}

public sealed class Barge : IVessel
{
    public int Draught() => 2;
}

public struct Berth
{
    public int Number;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public int Neighbour(int step) => Number + step * 2;
}

public sealed class Hold<TCargo>
{
    readonly List<TCargo> cargo = [];

    [MethodImpl(MethodImplOptions.NoInlining)]
    public TReceipt Load<TReceipt>(TCargo item, Func<TCargo, TReceipt> sign)
    {
        cargo.Add(item);
        return sign(item);
    }
}

public static class Pilot
{
    public static int Passages;

    [DllImport("libc", EntryPoint = "getppid")]
    static extern int ParentProcess();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Sound(IVessel vessel)
    {
        if (vessel.Draught() > 10)
            throw new AgroundException("too deep for the écluse"); // at:throw
        Passages += ParentProcess() > 0 ? 1 : 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Guide(IVessel vessel)
    {
        try
        {
            Sound(vessel); // at:sound
        }
        catch (AgroundException error)
        {
            Console.WriteLine(error);
        }
        catch (Exception error) when (error.HResult == Passages)
        {
            Console.WriteLine("delayed");
        }
        finally
        {
            Console.WriteLine(Passages);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static unsafe int Chart(ref long depth, int[,] grid, (string, bool) mark, byte* buoy, int? tide,
        delegate*<int, long> gauge) => grid[0, 0] + (int)depth + mark.Item1.Length + *buoy + (tide ?? 0)
            + (gauge == null ? 0 : 1);

    // Prints where each method on the stack starts, and the runtime's own name for it.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Report(double weight)
    {
        foreach (StackFrame frame in new StackTrace().GetFrames())
        {
            long start = frame.GetNativeIP() - frame.GetNativeOffset() - frame.GetNativeImageBase();
            Console.WriteLine($"frame {start:x} {DiagnosticMethodInfo.Create(frame)?.Name}");
        }
        return weight.ToString();
    }

    static unsafe void Main(string[] arguments)
    {
        foreach (IVessel vessel in new IVessel[] { new Ferry(), new Tanker(), new Tug(), new Barge() })
            Guide(vessel);

        Console.WriteLine(new Hold<double>().Load(1.5, Report));

        long depth = arguments.Length;
        byte buoy = 1;
        Console.WriteLine(Chart(ref depth, new int[2, 2], ("red", true), &buoy, null, null));
        Console.WriteLine(typeof(Berth).GetMethod("Neighbour")!.Invoke(new Berth(), [3]));
        Console.WriteLine(typeof(Pilot).GetField("Passages")!.GetValue(null));
        Console.WriteLine(new Dictionary<string, Berth[]>());
    }
}
