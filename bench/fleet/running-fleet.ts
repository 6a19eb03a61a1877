import { setTimeout as sleep } from 'node:timers/promises';
import { WINDOW_MS } from '../../profile/time.ts';
import type { TimelineAnswer } from '../../services/query/api/timeline-schema.ts';
import { storedBytes } from '../../store/sizes.ts';
import { duration, during, peakMegabytes } from '../measures.ts';
import { percentile, printTable, verdict } from '../report.ts';
import { Deployment } from './deployment.ts';
import { FleetDriver, type Jvm, jvmsOf, type Phase } from './driver.ts';

const MAX_VISIBLE_SECONDS = 15;
/** A window is ten seconds old when it is sent. */
const MAX_ACK_SECONDS = MAX_VISIBLE_SECONDS - WINDOW_MS / 1000;
const MAX_CATCH_UP_SECONDS = 120;
/** One round of the worker. */
const STEP_SECONDS = 30;

const ackP99 = ({ ackSeconds }: Phase): number => percentile(ackSeconds, 0.99);

export interface CatchUp {
  isCaughtUp: boolean;
  seconds: number;
  /** These are of its last step. */
  ackP99Seconds: number;
  storedWindowsASecond: number;
  offeredWindowsASecond: number;
  cores: Record<string, number>;
}

/** JVMs that send their windows to one ingest, worker and query process on a new database. */
export class RunningFleet {
  private constructor(
    readonly deployment: Deployment,
    readonly driver: FleetDriver,
    readonly jvms: Jvm[],
  ) {}

  static async start(jvms: Jvm[]): Promise<RunningFleet> {
    const deployment = await Deployment.start(['ingest', 'worker', 'query']);
    const driver = new FleetDriver(deployment.parts.ingest.grpcAddress, jvms.length);
    await driver.connected();
    return new RunningFleet(deployment, driver, jvms);
  }

  /** Plays the fleet for a while. `cores` are those that each process kept busy. */
  async play(seconds: number): Promise<Phase & { cores: Record<string, number> }> {
    const before: Record<string, number> = this.deployment.cpu();
    const phase = await this.driver.play(this.jvms, seconds);
    const cores = Object.entries(this.deployment.cpu()).map(([name, cpu]) => [
      name,
      (cpu - before[name]) / phase.seconds,
    ]);
    return { ...phase, cores: Object.fromEntries(cores) };
  }

  /** Plays the fleet until a whole step is acknowledged in time, or until it is clear that none will be. */
  async catchUp(stepSeconds = STEP_SECONDS): Promise<CatchUp> {
    for (let seconds = stepSeconds, lastBacklog = 0; ; seconds += stepSeconds) {
      const phase = await this.play(stepSeconds);
      const stored = phase.ackSeconds.length;
      const offered = stored + phase.backlog - lastBacklog;
      lastBacklog = phase.backlog;
      const isWaitShort = phase.backlog / offered < MAX_ACK_SECONDS / stepSeconds;
      const isCaughtUp = isWaitShort && ackP99(phase) < MAX_ACK_SECONDS;
      const isHopeless = seconds >= MAX_CATCH_UP_SECONDS / 2 && stored < 0.8 * offered;
      if (!isCaughtUp && !isHopeless && seconds < MAX_CATCH_UP_SECONDS) continue;
      return {
        isCaughtUp,
        seconds,
        ackP99Seconds: ackP99(phase),
        storedWindowsASecond: stored / phase.seconds,
        offeredWindowsASecond: offered / phase.seconds,
        cores: phase.cores,
      };
    }
  }

  /** Plays the fleet, prints what that took, and checks that all was stored. */
  async hold(seconds: number): Promise<void> {
    const { parts } = this.deployment;
    const probe = { ...jvmsOf(this.jvms[0].service, 1)[0], index: this.jvms.length };
    const before = await this.counters();
    const playing = this.play(seconds);
    const [phase, after, visible, lags] = await Promise.all([
      playing,
      playing.then(() => this.counters()),
      during(playing, WINDOW_MS, () => this.secondsUntilVisible(probe)),
      during(playing, WINDOW_MS, () => parts.worker.metric('fleetflame_summary_lag_seconds', 'summarise')),
    ]);
    const perSecond = (name: keyof typeof before): number => (after[name] - before[name]) / phase.seconds;
    const aDay = (name: keyof typeof before): string => `${((perSecond(name) * 86_400) / 1e9).toFixed(0)} GB a day`;
    const slowest = Math.max(...visible);
    const slowestAck = percentile(phase.ackSeconds, 1);
    const lag = Math.max(...lags);
    const rows = [
      ['Samples stored a second', Math.round(perSecond('samples'))],
      ['Acknowledged, p50 and p99', `${duration(percentile(phase.ackSeconds, 0.5))}, ${duration(ackP99(phase))}`],
      ['Acknowledged, slowest', duration(slowestAck), `${MAX_ACK_SECONDS} s`, verdict(slowestAck < MAX_ACK_SECONDS)],
      [
        `Visible to queries, from the window's start, slowest of ${visible.length}`,
        duration(slowest),
        `${MAX_VISIBLE_SECONDS} s`,
        verdict(slowest < MAX_VISIBLE_SECONDS),
      ],
      ['Longest lag of summaries, with a round every 30 s', duration(lag), 'keeps up', verdict(lag < 90)],
      ...Object.entries(parts).map(([name, part]) => {
        const megabytes = peakMegabytes(part.process.child.pid);
        return [`Peak memory of ${name}`, `${megabytes} MB`, '2 GB', verdict(megabytes < 2048)];
      }),
      [
        'Growth of tables and indexes',
        `${(perSecond('bytes') / perSecond('samples')).toFixed(2)} bytes a sample, ${aDay('bytes')}`,
      ],
      ['WAL', aDay('wal')],
      ...Object.entries(phase.cores).map(([name, cores]) => [`Cores of ${name}`, cores.toFixed(2)]),
    ];
    printTable(
      [`${this.jvms.length} JVMs for ${Math.round(phase.seconds)} s`, 'Measured', 'Target', ''],
      rows.map(([name, measured, target = '', outcome = '']) => [name, measured, target, outcome]),
    );
    await this.driver.checkStored(parts.query);
  }

  async stop(): Promise<void> {
    await this.driver.stop();
    await this.deployment.stop();
  }

  private async counters(): Promise<{ samples: number; bytes: number; wal: number }> {
    const { deployment, driver } = this;
    return {
      samples: driver.storedSamples,
      bytes: await storedBytes(deployment.sql),
      wal: await deployment.walBytes(),
    };
  }

  /** From the start of a window, ten seconds before its daemon has it, until a query counts it. */
  private async secondsUntilVisible(probe: Jvm): Promise<number> {
    const readyMs = Date.now();
    this.driver.send(0, probe, readyMs);
    const parameters = {
      query: `cpu{service_name=~"${probe.service.name}",pod="${probe.service.name}-${probe.index}"}`,
      from: readyMs - WINDOW_MS,
    };
    while ((await this.deployment.parts.query.get<TimelineAnswer>('timeline', parameters)).total === 0)
      await sleep(500);
    return (Date.now() - readyMs + WINDOW_MS) / 1000;
  }
}
