import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type DurationBucket, parseBucketName } from '../../profile/call-latency.ts';
import { packagePath } from '../../runtime/package.ts';
import { attach } from '../native/attach.ts';
import { readWindow, runFolders, startProfiled } from '../native/profiled-run.ts';
import { compileFolder, type Jvm, type JvmOptions, startJvm } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';

export interface ProbeState {
  pattern: string;
  state: string;
  methods: number;
  message: string;
}

export function compileScript(): Promise<string> {
  return compileFolder(packagePath('test/probes/workload'));
}

/** A JVM with the agent, steered and read through its spool folder as the daemon would. */
export class ProbedRun {
  private revision = 0;

  private constructor(
    readonly jvm: Jvm,
    private readonly spool: string,
  ) {}

  /** With `isLate`, the JVM has no agent until `attach`. */
  static async start(options: JvmOptions, isLate = false): Promise<ProbedRun> {
    const spool = temporaryFolder();
    const all = { ...options, classPath: [await compileScript(), ...(options.classPath ?? [])] };
    return new ProbedRun(await (isLate ? startJvm({ ...all, cwd: spool }) : startProfiled(spool, all)), spool);
  }

  attach(options: string): Promise<number | undefined> {
    return attach(this.jvm, `spool=${this.spool},${options}`);
  }

  get folder(): string {
    return runFolders(this.spool)[0];
  }

  get isRunning(): boolean {
    return this.jvm.child.exitCode === null && this.jvm.child.signalCode === null;
  }

  /** Waits for an `applied.json` that passes the test, and returns its probes. */
  async applied(isAwaited: (probes: ProbeState[], revision: string) => boolean): Promise<ProbeState[]> {
    for (const file = join(this.folder, 'applied.json'); ; await sleep(20)) {
      const wasRunning = this.isRunning;
      const applied = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
      if (applied && isAwaited(applied.probes, applied.revision)) return applied.probes;
      if (!wasRunning) throw new Error(`The JVM ended with ${JSON.stringify(applied)}:\n${this.jvm.stderr}`);
    }
  }

  /** Asks for these probes and no others. Returns their states once the JVM has applied that. */
  want(patterns: string[], expiresMs = Date.now() + 600_000): Promise<ProbeState[]> {
    const revision = String(++this.revision);
    const lines = [`revision=${revision}`, ...patterns.map((pattern) => `probe=${expiresMs} ${pattern}`)];
    writeFileSync(join(this.folder, '.control'), lines.join('\n'));
    renameSync(join(this.folder, '.control'), join(this.folder, 'control'));
    return this.applied((_, applied) => applied === revision);
  }

  /** Ends the scene that waits, and waits for a later one to begin. */
  resumeUntil(scene: number): Promise<void> {
    this.jvm.resume();
    return this.jvm.printed(`scene ${scene}\n`);
  }

  async ended(): Promise<this> {
    const status = await this.jvm.exited;
    if (status !== 0) throw new Error(`The JVM ended with ${status}:\n${this.jvm.stdout}${this.jvm.stderr}`);
    return this;
  }

  files(type: string): string[] {
    const names = readdirSync(this.folder).filter((name) => !name.startsWith('.') && name.endsWith(`.${type}.pprof`));
    return names.sort().map((name) => join(this.folder, name));
  }

  /** The weight of each leaf frame, over all windows of a type. */
  totals(type: string): Record<string, number> {
    const totals: Record<string, number> = {};
    for (const { names, nanos } of this.files(type).flatMap((file) => readWindow(file).stacks)) {
      totals[names[0]] = (totals[names[0]] ?? 0) + nanos;
    }
    return totals;
  }

  buckets(method: string): DurationBucket[] {
    const all = Object.entries(this.totals('call_latency')).flatMap(([name, calls]) => {
      const bucket = parseBucketName(name);
      return bucket?.method === method ? [{ ...bucket, calls }] : [];
    });
    return all.sort((a, b) => a.fromNanos - b.fromNanos);
  }
}
