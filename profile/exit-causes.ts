/** An exit travels and is stored as a record of this type, like a loss: it has a JVM, a time and a cause. */
export const EXITS_TYPE = 'exits';

/** Why a JVM ended: a short title, and what is known, as the rest of a sentence that starts with the JVM. */
export const EXIT_CAUSES = {
  exited: { title: 'normal', predicate: 'exited of its own accord' },
  stopped: { title: 'stopped', predicate: 'shut down normally, on SIGTERM, SIGINT or SIGHUP' },
  shut_down: { title: 'normal', predicate: 'shut down normally' },
  exited_after_out_of_memory: {
    title: 'out of memory',
    predicate: 'ran out of memory, and shut down after its main thread died of the OutOfMemoryError',
  },
  exited_after_exception: {
    title: 'uncaught exception',
    predicate: 'shut down after its main thread died of an exception',
  },
  out_of_memory: { title: 'out of memory', predicate: 'ran out of memory, and ended on the OutOfMemoryError' },
  out_of_native_memory: { title: 'out of memory', predicate: 'crashed, since it was out of native memory' },
  oom_killed: { title: 'out of memory', predicate: "was killed by the kernel's OOM killer" },
  probably_oom_killed: {
    title: 'killed, perhaps for memory',
    predicate: "was probably killed by the kernel's OOM killer, which ended some process on its host at that time",
  },
  crashed: { title: 'crashed', predicate: 'crashed' },
  killed: { title: 'killed', predicate: 'was killed, or ended in another way that left no trace' },
  host_restarted: { title: 'host restarted', predicate: 'ended with no trace, and its host has restarted since' },
  unknown: { title: 'cause unknown', predicate: 'stopped reporting, for a cause that its daemon could not see' },
} as const;

export type ExitCause = keyof typeof EXIT_CAUSES;

export const NORMAL_EXITS: readonly string[] = ['exited', 'stopped', 'shut_down'] satisfies ExitCause[];

export function isExitCause(text: string): text is ExitCause {
  return Object.hasOwn(EXIT_CAUSES, text);
}
