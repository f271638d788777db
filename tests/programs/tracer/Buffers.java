import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Keeps as many direct buffers of 1 MiB as each line of input asks for. */
public class Buffers {
    private static final List<ByteBuffer> kept = new ArrayList<>();

    public static void main(String[] arguments) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null; ) {
            for (int i = Integer.parseInt(line); i > 0; i--) {
                kept.add(ByteBuffer.allocateDirect(1 << 20));
            }
            System.out.println(kept.size());
        }
    }
}
