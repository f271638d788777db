// An HTTP service under its own load. `Service WAY [RATE]` leaks in that way at every tenth request.
// The line that leaks ends in the way's name. With RATE 0 it runs flat out.
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.URL;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.Deflater;

public final class Service {
    static final class Session {
        final long id;
        final byte[] body = new byte[1000];

        Session(long id) {
            this.id = id;
        }
    }

    static final class Visit {
        final long[] marks = new long[20];
    }

    static final Map<Long, Session> SESSIONS = new HashMap<>();
    static final List<Object> KEPT = new ArrayList<>();
    // Its entries live long enough to be promoted, and then die.
    static final Map<Long, Visit> RECENT = new LinkedHashMap<>();
    static final AtomicLong SERVED = new AtomicLong();
    static String way;

    static int squeeze(Deflater deflater, byte[] body) {
        deflater.setInput(body);
        deflater.finish();
        return deflater.deflate(new byte[256]);
    }

    static Deflater open() {
        return new Deflater(); // deflater
    }

    static void compressAndKeep(byte[] body) {
        Deflater deflater = open();
        squeeze(deflater, body);
        KEPT.add(deflater);
    }

    static void compressAndEnd(byte[] body) {
        Deflater deflater = new Deflater();
        squeeze(deflater, body);
        deflater.end();
    }

    static void keepBuffer(byte[] body) {
        KEPT.add(ByteBuffer.allocateDirect(20_000).put(body)); // direct
    }

    static synchronized void work(long n, byte[] body) {
        RECENT.put(n, new Visit());
        RECENT.remove(n - 500);
        if (n % 10 != 0) {
            return;
        }
        compressAndEnd(body);
        switch (way) {
            case "deflater":
                compressAndKeep(body);
                break;
            case "direct":
                keepBuffer(body);
                break;
            case "dropped":
                ByteBuffer.allocateDirect(30_000).put(body);
                break;
            case "map":
                for (long id = n; id < n + 10; id++) {
                    SESSIONS.put(id, new Session(id));
                }
                break;
            default:
        }
    }

    static void handle(HttpExchange exchange) throws IOException {
        long n = SERVED.incrementAndGet();
        byte[] body = String.format("{\"n\": %d}", n).repeat(20).getBytes(StandardCharsets.UTF_8);
        work(n, body);
        exchange.sendResponseHeaders(200, body.length);
        exchange.getResponseBody().write(body);
        exchange.close();
    }

    static void load(URL url, long rate) {
        for (long sent = 0, start = System.nanoTime(); ; sent++) {
            try (InputStream answer = url.openStream()) {
                answer.readAllBytes();
            } catch (IOException error) {
                throw new IllegalStateException(error);
            }
            if (rate > 0) {
                LockSupport.parkNanos(start + sent * 1_000_000_000L / rate - System.nanoTime());
            }
        }
    }

    public static void main(String[] arguments) throws IOException {
        way = arguments[0];
        long rate = arguments.length > 1 ? Long.parseLong(arguments[1]) : 200;
        System.setProperty("sun.net.httpserver.nodelay", "true");
        InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        HttpServer server = HttpServer.create(address, 0);
        server.createContext("/", Service::handle);
        server.setExecutor(Executors.newFixedThreadPool(2));
        server.start();
        URL url = URI.create("http://127.0.0.1:" + server.getAddress().getPort() + "/").toURL();
        new Thread(() -> load(url, rate)).start();
        System.out.println("ready");
        // Each line asks how many requests have been served.
        for (int next = System.in.read(); next >= 0; next = System.in.read()) {
            if (next == '\n') {
                System.out.println(SERVED.get());
            }
        }
        System.exit(0);
    }
}
