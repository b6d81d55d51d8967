// With hot/cold splitting, the compiler moves these methods' throws and funclets out of line.
using System;

namespace Split;

public static class Guards
{
    public static int Whole(int value) => value + 1;

    public static int InRange(int value, int limit)
    {
        if (value < 0)
        {
            throw new ArgumentOutOfRangeException(nameof(value), "negative");
        }
        if (value > limit)
        {
            throw new ArgumentOutOfRangeException(nameof(limit), "too large");
        }
        return value;
    }

    public static void Log(string text)
    {
        try
        {
            Console.WriteLine(text);
        }
        catch (FormatException)
        {
            Console.WriteLine("unprintable");
        }
        if (text.Length == 0)
        {
            throw new ArgumentException("empty", nameof(text));
        }
        if (text.Length > 80)
        {
            throw new ArgumentException("long", nameof(text));
        }
    }
}
