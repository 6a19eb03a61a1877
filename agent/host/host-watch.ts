import { NOT_SELECTED } from '../../profile/jvm-description.ts';
import { JvmState } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import type { Stoppable } from '../../runtime/shutdown.ts';
import { type AttachRule, isSelected } from './attach/attach-rules.ts';
import { Attacher, type AttacherContext } from './attach/attacher.ts';
import { IDLE_AGENT, knownObstacle } from './attach/obstacles.ts';
import type { Steering } from './control/steering.ts';
import type { Jvm } from './discovery/inspect.ts';
import { findRun, isRunOf, openDefaultSpools, openJvmSpools } from './discovery/jvm-spools.ts';
import { ageMs, isRunning, namespaceOf, processKey } from './discovery/proc.ts';
import { JvmScanner } from './discovery/scanner.ts';
import type { Folder } from './folder.ts';
import type { NodePods, PlacedJvm } from './kubernetes/node-pods.ts';
import { PROFILE_ANNOTATION } from './kubernetes/pod.ts';
import type { Collector, RunChoice } from './spool/collector.ts';
import { DAEMON_FOLDER } from './state-folder.ts';
import type { JvmReport } from './status.ts';

export interface HostWatchContext extends AttacherContext {
  rules: AttachRule[];
  collector: Collector;
  steering: Steering;
  pods?: NodePods;
}

/** Finds the host's JVMs, attaches to those that the rules select, and shows their spools to the collector. */
export class HostWatch implements Stoppable {
  private readonly scanner = new JvmScanner();
  readonly attacher: Attacher;
  private jvms: PlacedJvm[] = [];

  constructor(private readonly context: HostWatchContext) {
    this.attacher = new Attacher(context);
  }

  async scan(): Promise<void> {
    const { spools, rules, steering, records, pods, onChange } = this.context;
    // By what is open, not by the records: after a restart, each spool must be found again.
    const collected = this.context.collector.processKeys();
    const isCollected = (jvm: Jvm): boolean => collected.has(processKey(jvm));
    const before = this.jvms.map(processKey).join();
    const found = await this.scanner.scan((jvm) => jvm.agent === 'running' && isCollected(jvm));
    this.jvms = found.map((jvm) => pods?.place(jvm) ?? jvm);
    if (this.jvms.map(processKey).join() !== before) onChange();

    const collectsAll = spools.length === 0;
    const defaultSpools = collectsAll ? openDefaultSpools() : [];
    for (const spool of defaultSpools) if (!spool.has(DAEMON_FOLDER)) steering.markSpool(spool);
    await this.follow(defaultSpools);
    // Before the live JVMs, which lead to the same spools but cannot say whose the ended runs there are.
    for (const { spool, owner } of pods?.openSpools() ?? []) await this.follow([spool], { owner });
    // An id-mapped volume shows another owner through the JVM than through the kubelet's folder.
    const isKnownRun: RunChoice['wanted'] = (_, id, ownerUid) => records.runs[id]?.ownerUid === ownerUid;
    for (const jvm of this.jvms.filter(({ agent }) => agent === 'running')) {
      // A container's spool is out of reach but through a live JVM, which also leads to the runs that ended there.
      const isContained = namespaceOf(jvm.pid, 'mnt') !== namespaceOf('self', 'mnt');
      if (jvm.awaitsPod) await this.follow(openJvmSpools(jvm), { wanted: isKnownRun });
      else if (collectsAll && (isContained || !isCollected(jvm))) await this.follow(openJvmSpools(jvm));
      else if (!isCollected(jvm) && isSelected(rules, jvm)) {
        await this.follow(openJvmSpools(jvm), { wanted: (info) => info.attachedLate && isRunOf(jvm, info) });
      }
    }
    const wanted = this.jvms.filter(
      (jvm) => jvm.agent !== 'running' && !jvm.awaitsPod && !isCollected(jvm) && isSelected(rules, jvm),
    );
    this.attacher.attachTo(wanted);
  }

  /** The JVMs that this daemon gets no windows from, and why. */
  unprofiled(): JvmReport[] {
    const collected = this.context.collector.processKeys();
    return this.jvms
      .filter((jvm) => !collected.has(processKey(jvm)) && isRunning(jvm))
      .map((jvm) => ({
        service: jvm.service,
        pid: jvm.pid,
        command: jvm.command,
        javaVersion: jvm.javaVersion,
        startUnixMs: BigInt(Math.round(Date.now() - ageMs(jvm))),
        state: JvmState.NOT_PROFILED,
        ...(jvm.agent === 'running' ? this.uncollected(jvm) : { reason: this.whyUnprofiled(jvm) }),
      }));
  }

  stop(): Promise<void> {
    return this.attacher.stop();
  }

  /** A JVM with an agent samples all the same, so rules and stops must count it as one that they do not reach. */
  private uncollected(jvm: PlacedJvm): JvmReport {
    const found = openJvmSpools(jvm).map((spool) => ({
      path: spool.shownPath.replace(`/proc/${jvm.pid}/root`, ''),
      run: spool.use((open) => findRun(jvm, open)),
    }));
    const { path = jvm.spool, run } = found.find((each) => each.run) ?? {};
    const { pods } = this.context;
    const advice = path ? `: ${path}. Add that with --spool` : '. Add the spool that it was given with --spool';
    const reason =
      pods && jvm.awaitsPod
        ? pods.waitReason
        : `The agent runs in it, but writes to a spool that this daemon does not collect${advice}`;
    return {
      service: run?.service || jvm.service,
      reason,
      control: { obstacle: reason, samplingOff: run?.isSamplingOff },
    };
  }

  private whyUnprofiled(jvm: PlacedJvm): string {
    const { rules, pods } = this.context;
    if (pods && jvm.awaitsPod) return pods.waitReason;
    const ownReason = this.attacher.failure(jvm) || (jvm.agent === 'idle' ? IDLE_AGENT : knownObstacle(jvm));
    if (ownReason || isSelected(rules, jvm)) return ownReason ?? this.attacher.waitReason(jvm);
    const lacksAnnotation = jvm.annotated === false && isSelected(rules, { ...jvm, annotated: true });
    return lacksAnnotation ? `Its pod lacks the annotation ${PROFILE_ANNOTATION}: "true"` : NOT_SELECTED;
  }

  private async follow(spools: Folder[], choice?: RunChoice): Promise<void> {
    for (const spool of spools) {
      if (!spool.has(DAEMON_FOLDER)) await this.context.collector.follow(spool, choice);
      spool.close();
    }
  }
}
