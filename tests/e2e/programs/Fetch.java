import java.util.concurrent.TimeUnit;
import okhttp3.OkHttpClient;
import okhttp3.Request;
import okhttp3.Response;

/** Gets each URL with OkHttp, its own retries off, and prints the status and the length. */
public class Fetch {
    public static void main(String[] urls) {
        OkHttpClient client = new OkHttpClient.Builder().retryOnConnectionFailure(false)
                .readTimeout(30, TimeUnit.SECONDS).build();
        for (String url : urls) {
            try (Response response = client.newCall(new Request.Builder().url(url).build()).execute()) {
                System.out.println(response.code() + " " + response.body().bytes().length);
            } catch (java.io.IOException error) {
                System.out.println("failed " + error);
            }
        }
        System.exit(0);
    }
}
