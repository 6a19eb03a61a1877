/** Why samples never reached the store, each as the clause that a warning gives. */
export const LOSS_CAUSES = {
  dropped: 'their JVM or its daemon dropped them',
  agent_spool: "the JVM's spool was full or could not be written (the agent's option spool-limit)",
  evicted: "no daemon collected an ended JVM's windows before their room was needed (the agent's option spool-limit)",
  killed: 'a JVM was killed or crashed before it wrote its last window',
  spool_gone: "a JVM's spool went away before its daemon had collected it",
  pod_missed: 'a pod came and went before its daemon had collected it',
  unreadable: "a window in the JVM's spool was damaged",
  spool_full: "the daemon's spool was full (--spool-limit)",
  spool_age: 'windows waited too long for the server (--spool-max-age)',
  damaged: "a window in the daemon's spool was damaged",
  rejected: "the server rejected windows, for a reason that the daemon's log gives",
  expired: 'windows arrived when they were older than the server keeps (--window-days)',
  undelivered: 'a daemon was stopped before it had delivered them (--wait), and they come only if it starts again',
} as const;

/** With `untimed_threads`, the weight is stored but has no stacks. */
export type LossCause = keyof typeof LOSS_CAUSES | 'untimed_threads';
