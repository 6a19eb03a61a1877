import { JvmState } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import type { Stoppable } from '../../runtime/shutdown.ts';
import { Attacher, type AttacherContext } from './attach/attacher.ts';
import { IDLE_AGENT, knownObstacle } from './attach/obstacles.ts';
import { type AttachRule, isSelected } from './attach/rules.ts';
import type { Steering } from './control/steering.ts';
import type { Jvm } from './discovery/inspect.ts';
import { isRunOf, openDefaultSpools, openJvmSpools } from './discovery/jvm-spools.ts';
import { ageMs, isRunning, namespaceOf, processKey } from './discovery/proc.ts';
import { JvmScanner } from './discovery/scanner.ts';
import type { Folder } from './folder.ts';
import type { Collector } from './spool/collector.ts';
import type { RunInfo } from './spool/run-files.ts';
import { DAEMON_FOLDER } from './state-folder.ts';
import type { JvmReport } from './status.ts';

export interface HostWatchContext extends AttacherContext {
  rules: AttachRule[];
  collector: Collector;
  steering: Steering;
}

/** Finds the host's JVMs, attaches to those that the rules select, and shows their spools to the collector. */
export class HostWatch implements Stoppable {
  private readonly scanner = new JvmScanner();
  private readonly attacher: Attacher;
  private jvms: Jvm[] = [];

  constructor(private readonly context: HostWatchContext) {
    this.attacher = new Attacher(context);
  }

  async scan(): Promise<void> {
    const { spools, rules, steering, onChange } = this.context;
    // By what is open, not by the records: after a restart, each spool must be found again.
    const collected = this.context.collector.processKeys();
    const isCollected = (jvm: Jvm): boolean => collected.has(processKey(jvm));
    const before = this.jvms.map(processKey).join();
    this.jvms = await this.scanner.scan((jvm) => jvm.agent === 'running' && isCollected(jvm));
    if (this.jvms.map(processKey).join() !== before) onChange();

    const collectsAll = spools.length === 0;
    const defaultSpools = collectsAll ? openDefaultSpools() : [];
    for (const spool of defaultSpools) if (!spool.has(DAEMON_FOLDER)) steering.markSpool(spool);
    await this.follow(defaultSpools);
    for (const jvm of this.jvms.filter(({ agent }) => agent === 'running')) {
      // A container's spool is out of reach but through a live JVM, which also leads to the runs that ended there.
      const isContained = namespaceOf(jvm.pid, 'mnt') !== namespaceOf('self', 'mnt');
      if (collectsAll && (isContained || !isCollected(jvm))) await this.follow(openJvmSpools(jvm));
      else if (!isCollected(jvm) && isSelected(rules, jvm)) {
        await this.follow(openJvmSpools(jvm), (info) => info.attachedLate && isRunOf(jvm, info));
      }
    }
    const wanted = this.jvms.filter((jvm) => jvm.agent !== 'running' && !isCollected(jvm) && isSelected(rules, jvm));
    this.attacher.attachTo(wanted, (jvm) => steering.isStopped(jvm.service));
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
        reason: this.whyUnprofiled(jvm),
      }));
  }

  stop(): Promise<void> {
    return this.attacher.stop();
  }

  private whyUnprofiled(jvm: Jvm): string {
    if (jvm.agent === 'running') return 'The agent runs in it, but writes to a spool that this daemon does not collect';
    const ownReason = this.attacher.failure(jvm) || (jvm.agent === 'idle' ? IDLE_AGENT : knownObstacle(jvm));
    const waiting = `Waiting to attach${this.context.steering.isStopped(jvm.service) ? ' until sampling is resumed' : ''}`;
    return ownReason ?? (isSelected(this.context.rules, jvm) ? waiting : 'No --attach rule selects it');
  }

  private async follow(spools: Folder[], wanted?: (info: RunInfo) => boolean): Promise<void> {
    for (const spool of spools) {
      if (!spool.has(DAEMON_FOLDER)) await this.context.collector.follow(spool, wanted);
      spool.close();
    }
  }
}
