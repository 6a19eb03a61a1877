import { setFlagsFromString } from 'node:v8';
import { agentLibraryPath } from '../../agent/host/agent-options.ts';
import type { AttachRule } from '../../agent/host/attach/attach-rules.ts';
import { startDaemon } from '../../agent/host/daemon.ts';
import { checkOwnLabels } from '../../agent/host/identity/run-labels.ts';
import { inClusterAccess } from '../../agent/host/kubernetes/pod-watch.ts';
import { type AccessFlags, StreamCredentials } from '../../agent/host/stream/credentials.ts';
import type { Labels } from '../../profile/labels.ts';
import { createLog, type LogLevel } from '../../runtime/log.ts';
import { runUntilSignal } from '../../runtime/shutdown.ts';

interface AgentFlags extends AccessFlags {
  server: string;
  spool: string[];
  label: Labels;
  attach: AttachRule[];
  options?: string;
  state?: string;
  spoolLimit?: number;
  spoolMaxAge?: number;
  exactThreadNames?: boolean;
  allowProbes?: boolean;
  kubernetesNode?: string;
  kubeletPods: string;
  wait?: number;
  logLevel: LogLevel;
}

export async function agentCommand(flags: AgentFlags): Promise<void> {
  // Windows' buffers are freed by collections of the young generation, which grow rare as it grows.
  setFlagsFromString('--semi-space-growth-factor=1');
  const { server, state, attach, exactThreadNames, allowProbes } = flags;
  checkOwnLabels(flags.label);
  if (attach.length > 0) agentLibraryPath();
  const { kubernetesNode: node, kubeletPods: podsFolder, wait: waitMs } = flags;
  const kubernetes = node ? { node, podsFolder, access: inClusterAccess() } : undefined;
  const log = createLog(flags.logLevel);
  await runUntilSignal(async (parts) => {
    const daemon = await startDaemon({
      server,
      state,
      attach,
      exactThreadNames,
      allowProbes,
      log,
      credentials: new StreamCredentials(flags),
      kubernetes,
      spools: flags.spool,
      labels: flags.label,
      attachOptions: flags.options,
      spoolLimitBytes: flags.spoolLimit,
      spoolMaxAgeMs: flags.spoolMaxAge,
    });
    parts.add(daemon);
    if (waitMs) parts.add({ stop: () => daemon.finish(waitMs) });
    log.info(`The daemon is collecting ${flags.spool.join(', ') || "this host's spools"} for ${server}`);
  });
}
