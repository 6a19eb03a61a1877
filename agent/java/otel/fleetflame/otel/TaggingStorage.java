package fleetflame.otel;

import fleetflame.internal.Agent;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.ContextStorage;
import io.opentelemetry.context.Scope;

/** Keeps a thread's context in Fleetflame's agent in step with OpenTelemetry's. */
final class TaggingStorage implements ContextStorage {
  private final ContextStorage storage;

  TaggingStorage(ContextStorage storage) {
    this.storage = storage;
  }

  @Override
  public Scope attach(Context context) {
    Scope scope = storage.attach(context);
    if (!Agent.hasBeenOn()) return scope;
    long next = contextForSamples(context);
    long before = Agent.switchTo(next);
    if (before == next) return scope;
    if (!Agent.isNamedWork(before)) return new TaggedScope(scope, 0, null);
    if (next != 0) return new TaggedScope(scope, before, Thread.currentThread());
    // Work that the Java API has named keeps its name through a span that is no part of a request.
    Agent.switchTo(before);
    return scope;
  }

  @Override
  public Context current() {
    return storage.current();
  }

  @Override
  public Context root() {
    return storage.root();
  }

  private static long contextForSamples(Context context) {
    Span span = context != null ? Span.fromContextOrNull(context) : null;
    TaggedState state = span != null ? TaggedState.of(span.getSpanContext()) : null;
    return state != null ? state.contextForSamples() : 0;
  }

  private final class TaggedScope implements Scope {
    private final Scope scope;
    private final long namedWork;
    private Thread threadOfNamedWork;

    TaggedScope(Scope scope, long namedWork, Thread threadOfNamedWork) {
      this.scope = scope;
      this.namedWork = namedWork;
      this.threadOfNamedWork = threadOfNamedWork;
    }

    /** It asks what is current now, since OpenTelemetry ignores a scope that is closed out of turn. */
    @Override
    public void close() {
      scope.close();
      boolean returnsToNamedWork = threadOfNamedWork == Thread.currentThread();
      threadOfNamedWork = null;
      Agent.switchTo(returnsToNamedWork ? namedWork : contextForSamples(storage.current()));
    }
  }
}
