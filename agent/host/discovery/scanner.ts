import { MINUTE_MS } from '../../../profile/time.ts';
import { inspectJvm, type Jvm } from './inspect.ts';
import { ageMs, listProcesses, processKey } from './proc.ts';

/** A JVM has several threads of its own before it runs any Java. */
const MIN_JVM_THREADS = 4;

/** Finds the host's JVMs, those in containers too. Reading a process's maps is costly, so it is done only on change. */
export class JvmScanner {
  private seen = new Map<string, { shape: string; atMs: number; jvm?: Jvm }>();

  /** `isSettled` says of a JVM found earlier that nothing more need be learnt of it. */
  async scan(isSettled: (jvm: Jvm) => boolean = () => false): Promise<Jvm[]> {
    const seen: typeof this.seen = new Map();
    for (const stat of listProcesses()) {
      if (stat.threads < MIN_JVM_THREADS) continue;
      const shape = `${stat.name}:${stat.threads}`;
      const earlier = this.seen.get(processKey(stat));
      const isUnchanged = earlier?.shape === shape;
      // A JVM is looked at again while it starts, and now and then afterwards.
      const isFresh = earlier?.jvm
        ? isSettled(earlier.jvm) ||
          (isUnchanged && ageMs(stat) > MINUTE_MS / 4 && Date.now() - earlier.atMs < MINUTE_MS)
        : isUnchanged;
      seen.set(
        processKey(stat),
        earlier && isFresh ? earlier : { shape, atMs: Date.now(), jvm: await inspectJvm(stat) },
      );
    }
    this.seen = seen;
    return [...seen.values()].flatMap(({ jvm }) => jvm ?? []);
  }
}
