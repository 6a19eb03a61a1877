/** Why samples never reached the store, each as the clause that a warning gives. */
export const LOSS_CAUSES = {
  dropped: 'their JVM or its daemon dropped them',
  unreported: 'a daemon of an earlier release dropped windows, and did not keep their time',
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

/** Causes whose samples are stored, but without some detail or their own time, each with the start of its warning. */
export const DETAIL_LOSSES = {
  untimed_threads:
    'Some threads had no CPU timer, so their CPU is in [unsampled] and their functions read low (see the Agents page)',
  moved: 'Some samples are shown at the time of their arrival, because their own was before retention or in the future',
  stack_quota: 'Past --stack-quota, new stacks are stored as [over quota], so their functions read low',
  function_quota: 'Past --function-quota, new functions are stored as [over quota], and are missing by name',
  pool_quota: 'Past the quota of 256 new thread pools a day, further ones are stored as [thread: over quota]',
  series_quota:
    'Past --series-quota, new series have only the label over_quota, so selecting or grouping by others leaves them out',
} as const;

export type LossCause = keyof typeof LOSS_CAUSES | keyof typeof DETAIL_LOSSES;
