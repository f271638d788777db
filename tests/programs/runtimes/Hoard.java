// Holds objects in many ways, and then rests. `more` doubles its direct buffers.
// An argument is how many entries its map has.
import java.io.IOException;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

public final class Hoard {
    static final class InMap {}

    static final class InField {}

    static final class InSoft {}

    static final class InLocal {}

    static final class Garbage {}

    static final class Link {
        Link next;
    }

    static class Base {
        final List<Object> orders = new ArrayList<>();
    }

    static final class Shop extends Base {}

    static final Map<String, InMap> MAP = new HashMap<>();
    static final Shop SHOP = new Shop();
    static final List<Object> WEAKLY = new ArrayList<>();
    static final List<ByteBuffer> BUFFERS = new ArrayList<>();
    static Link chain;

    static void addBuffers() {
        for (int n = 0; n < 100; n++) {
            BUFFERS.add(ByteBuffer.allocateDirect(100_000));
        }
    }

    static void fill(int entries) {
        for (int n = 0; n < entries; n++) {
            MAP.put(Integer.toString(n), new InMap());
        }
        for (int n = 0; n < 5000; n++) {
            SHOP.orders.add(new InField());
            WEAKLY.add(new SoftReference<>(new InSoft()));
            WEAKLY.add(new WeakReference<>(new Garbage()));
            Link link = new Link();
            link.next = chain;
            chain = link;
        }
    }

    public static void main(String[] arguments) throws IOException {
        fill(arguments.length > 0 ? Integer.parseInt(arguments[0]) : 100_000);
        addBuffers();
        List<InLocal> own = new ArrayList<>();
        for (int n = 0; n < 5000; n++) {
            own.add(new InLocal());
        }
        System.out.println("ready");
        for (int next = System.in.read(); next >= 0; next = System.in.read()) {
            if (next == '\n') {
                addBuffers();
                System.out.println(own.size());
            }
        }
    }
}
