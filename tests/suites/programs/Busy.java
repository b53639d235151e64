// Uses what a JVM does with signals, threads, processes and malloc: null checks and stack overflows
// that fault, safepoints, compiled code, a child process, and memory outside the Java heap.
import java.nio.ByteBuffer;
import java.util.zip.Deflater;

public class Busy {
    static ByteBuffer kept;

    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    static void work() {
        for (int i = 0; i < 200; i++) {
            Deflater deflater = new Deflater();
            deflater.setInput(new byte[4096]);
            deflater.finish();
            deflater.deflate(new byte[4096]);
            deflater.end();
        }
        try {
            recurse(0);
        } catch (StackOverflowError expected) {
            System.out.println("overflowed");
        }
    }

    public static void main(String[] arguments) throws Exception {
        Thread[] threads = new Thread[4];
        for (int i = 0; i < threads.length; i++)
            (threads[i] = new Thread(Busy::work)).start();
        int nulls = 0;
        for (int i = 0; i < 1_000_000; i++) {
            try {
                (i % 100_000 == 99_999 ? null : "text").length();
            } catch (NullPointerException expected) {
                nulls++;
            }
        }
        for (Thread thread : threads)
            thread.join();
        System.gc();
        kept = ByteBuffer.allocateDirect(16 << 20);
        System.out.println(nulls + " " + new ProcessBuilder("sh", "-c", "exit 3").start().waitFor());
    }
}
