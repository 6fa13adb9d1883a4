import java.io.IOException;
import java.util.Random;
import java.util.UUID;
import okhttp3.Interceptor;
import okhttp3.OkHttpClient;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;

/** Posts once through an interceptor that retries as an app should. */
public class CarefulPost implements Interceptor {
    private static final int MAX_RETRIES = 4;
    private final Random random = new Random(4096);

    @Override
    public Response intercept(Chain chain) throws IOException {
        Request request = chain.request().newBuilder().header("Idempotency-Key", UUID.randomUUID().toString()).build();
        for (int retry = 0;; retry++) {
            Response response = chain.proceed(request);
            if (retry == MAX_RETRIES || (response.code() != 429 && response.code() != 503)) {
                return response;
            }
            long floorMs = 1000 * Long.parseLong(response.header("Retry-After", "0"));
            response.close();
            try {
                Thread.sleep(Math.max(floorMs, (long) ((100 << retry) * (0.5 + random.nextDouble()))));
            } catch (InterruptedException interrupted) {
                throw new IOException(interrupted);
            }
        }
    }

    public static void main(String[] arguments) throws IOException {
        OkHttpClient client = new OkHttpClient.Builder().addInterceptor(new CarefulPost()).build();
        Request request = new Request.Builder().url(arguments[0]).post(RequestBody.create(null, "amount=1")).build();
        System.out.println(client.newCall(request).execute().code());
        System.exit(0);
    }
}
