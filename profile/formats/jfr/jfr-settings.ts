import type { Chunk } from './chunk.ts';

/** The only settings that are read: those of each kind of sample, and async-profiler's for the whole recording. */
const OF_SAMPLES = new Set(['period', 'interval', 'throttle']);
const OF_ASYNC_PROFILER = new Set(['version', 'event', 'wall', 'alloc', 'lock']);
/** Of one setting in one chunk. A recorder states each once, and again when another recording starts. */
const MAX_CHANGES = 100;
const NANOSECONDS_IN: Record<string, number> = { ns: 1, us: 1e3, ms: 1e6, s: 1e9, m: 60e9, h: 3600e9 };

interface Change {
  ticks: number;
  value: string;
}

/** Reads `20 ms`, or a bare number of nanoseconds. 0 for anything else. */
export function nanosOf(text = ''): number {
  const [, amount, unit] = /^(\d{1,15}) ?(ns|us|ms|s|m|h)?$/.exec(text.trim()) ?? [];
  return amount ? Number(amount) * NANOSECONDS_IN[unit ?? 'ns'] : 0;
}

/** How a recording was made. Samples do not carry their own interval. */
export class Settings {
  /** By event type and setting, in order of time. */
  private readonly changes = new Map<string, Change[]>();

  /** A chunk that does not state a setting keeps its last value from the chunks before. */
  readChunk(chunk: Chunk): void {
    const stated = new Map<string, Change[]>();
    chunk.readEvents((row) => {
      if (row.type.name !== 'jdk.ActiveSetting') return undefined;
      return () => {
        const [owner, name] = [chunk.types.get(row.number('id'))?.name, chunk.text(row, 'name')];
        const isGeneral = chunk.isFromAsyncProfiler && OF_ASYNC_PROFILER.has(name);
        if (!isGeneral && !(OF_SAMPLES.has(name) && /(?:Sample|Throw)$/.test(owner ?? ''))) return;
        const key = isGeneral ? name : `${owner} ${name}`;
        const changes = stated.get(key) ?? [];
        if (changes.length < MAX_CHANGES)
          changes.push({ ticks: row.number('startTime'), value: chunk.text(row, 'value') });
        stated.set(key, changes);
      };
    });
    // async-profiler states its version with all its options, and says nothing of those that are off.
    if (stated.has('version')) for (const key of OF_ASYNC_PROFILER) this.changes.delete(key);
    for (const [key, changes] of stated)
      this.changes.set(
        key,
        changes.sort((a, b) => a.ticks - b.ticks),
      );
  }

  /** One of async-profiler's options, such as `wall`; or an event type and a setting, as in `jdk.ExecutionSample period`. */
  last(key: string): string | undefined {
    return this.changes.get(key)?.at(-1)?.value;
  }

  /** The interval that a setting gave at each moment, in nanoseconds; 0 if it is not stated. */
  intervalAt(key: string): (ticks: number) => number {
    const changes = (this.changes.get(key) ?? []).flatMap(({ ticks, value }) =>
      nanosOf(value) > 0 ? { ticks, nanos: nanosOf(value) } : [],
    );
    return (ticks) => {
      let index = changes.length - 1;
      while (index > 0 && changes[index].ticks > ticks) index--;
      return index < 0 ? 0 : changes[index].nanos;
    };
  }
}
