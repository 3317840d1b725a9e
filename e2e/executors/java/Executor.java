import com.xxl.job.core.context.XxlJobHelper;
import com.xxl.job.core.executor.impl.XxlJobSimpleExecutor;
import com.xxl.job.core.handler.annotation.XxlJob;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;

/** An unmodified Java executor with one handler. */
public final class Executor {
    private Executor() {}

    @XxlJob("work")
    public void work() throws IOException, InterruptedException {
        String params = XxlJobHelper.getJobParam();
        note("started " + params);
        XxlJobHelper.log("working on " + params);
        if (params.startsWith("fail")) {
            XxlJobHelper.handleFail("余额不足");
        } else if (params.startsWith("sleep")) {
            try {
                Thread.sleep(600_000);
            } catch (InterruptedException interrupted) {
                note("interrupted " + params);
                throw interrupted;
            }
        }
    }

    private static synchronized void note(String line) throws IOException {
        Files.writeString(Path.of("seen.txt"), line + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }

    public static void main(String[] arguments) throws InterruptedException {
        XxlJobSimpleExecutor executor = new XxlJobSimpleExecutor();
        executor.setAdminAddresses(System.getenv("XXL_JOB_ADMIN_ADDRESSES"));
        executor.setAccessToken(System.getenv("XXL_JOB_ACCESSTOKEN"));
        executor.setAppname(System.getenv("XXL_JOB_EXECUTOR_APPNAME"));
        executor.setIp("127.0.0.1");
        executor.setPort(Integer.parseInt(System.getenv("XXL_JOB_EXECUTOR_PORT")));
        executor.setLogPath(Path.of("logs").toAbsolutePath().toString());
        executor.setXxlJobBeanList(List.of(new Executor()));
        executor.start();
        Thread.currentThread().join();
    }
}
