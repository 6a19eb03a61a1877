import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Blocks threads in the named ways, until a line is read. Usage: Deadlocks NAME... */
public class Deadlocks {
    static class Account {}

    interface Step {
        void run() throws Exception;
    }

    /** Takes a lock, and does the step while it holds it. */
    interface Taker {
        void take(Step step) throws Exception;
    }

    static void enter(Object monitor, Step step) throws Exception {
        synchronized (monitor) {
            step.run();
        }
    }

    static void lock(Lock lock, Step step) throws Exception {
        lock.lock();
        step.run();
    }

    static void tryLock(Lock lock, Step step) throws Exception {
        if (lock.tryLock(1, TimeUnit.HOURS)) step.run();
    }

    static Taker monitor() {
        Object monitor = new Account();
        return step -> enter(monitor, step);
    }

    static Taker of(Lock lock) {
        return step -> lock(lock, step);
    }

    static void start(String name, Step step) throws Exception {
        Runnable work = () -> {
            try {
                step.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        };
        Thread thread = new Thread(work);
        if (name.startsWith("virtual")) {
            Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
            thread = (Thread) Class.forName("java.lang.Thread$Builder")
                .getMethod("unstarted", Runnable.class).invoke(builder, work);
        }
        thread.setName(name);
        thread.setDaemon(true);
        thread.start();
    }

    /** Each thread takes one lock and then the next thread's. One more only queues behind them. */
    static void cycle(String name, Taker... locks) throws Exception {
        CyclicBarrier allHold = new CyclicBarrier(locks.length + 1);
        for (int i = 0; i < locks.length; i++) {
            Taker own = locks[i], next = locks[(i + 1) % locks.length];
            start(name, () -> own.take(() -> {
                allHold.await();
                next.take(() -> {});
            }));
        }
        allHold.await();
        start("bystander", () -> locks[0].take(() -> {}));
    }

    /** One thread cannot get a monitor back after wait(), and still holds another. */
    static void afterWait() throws Exception {
        Object outer = new Account(), inner = new Account();
        CyclicBarrier holds = new CyclicBarrier(2);
        start("afterWait", () -> enter(outer, () -> enter(inner, () -> {
            holds.await();
            inner.wait();
        })));
        holds.await();
        start("afterWait", () -> enter(inner, () -> {
            inner.notify();
            enter(outer, () -> {});
        }));
    }

    /** Threads that wait long, or for ever, and are in no deadlock. */
    static void healthy() throws Exception {
        Lock timed = new ReentrantLock();
        cycle("timed", monitor(), step -> tryLock(timed, step));
        for (Taker slow : new Taker[] {monitor(), of(new ReentrantLock())}) {
            for (int i = 0; i < 3; i++) start("slow", () -> slow.take(() -> Thread.sleep(Long.MAX_VALUE)));
        }
        ExecutorService idle = Executors.newFixedThreadPool(4);
        for (int i = 0; i < 4; i++) idle.execute(() -> {});
    }

    static void block(String name) throws Exception {
        Taker first = of(new ReentrantLock()), second = of(new ReentrantLock());
        if (name.equals("healthy")) healthy();
        else if (name.equals("afterWait")) afterWait();
        else if (name.equals("monitors")) cycle(name, monitor(), monitor());
        else if (name.equals("virtualMixed")) cycle(name, monitor(), first);
        else if (name.equals("mixed")) cycle(name, monitor(), first, of(new ReentrantReadWriteLock().writeLock()));
        else cycle(name, first, second);
    }

    public static void main(String[] args) throws Exception {
        for (String name : args) block(name);
        System.out.println("blocked");
        System.in.read();
        System.exit(0);
    }
}
