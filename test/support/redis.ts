import { execFileSync } from 'node:child_process';
import { freePort, Process, temporaryFolder } from './process.ts';

/** Debian's Redis on a free loopback port. It saves nothing. */
export class Redis {
  private server?: Process;

  private constructor(
    readonly port: number,
    private readonly flags: string[],
  ) {}

  static async start(...flags: string[]): Promise<Redis> {
    const redis = new Redis(await freePort(), flags);
    await redis.launch();
    return redis;
  }

  get url(): string {
    return `redis://127.0.0.1:${this.port}`;
  }

  command(...words: string[]): string {
    return execFileSync('redis-cli', ['-p', String(this.port), ...words], { encoding: 'utf8' }).trim();
  }

  async stop(): Promise<void> {
    await this.server?.stop('SIGKILL');
  }

  async launch(): Promise<void> {
    const flags = ['--port', String(this.port), '--bind', '127.0.0.1', '--save', '', ...this.flags];
    this.server = new Process('redis-server', flags, { cwd: temporaryFolder() });
    await this.server.waitForOutput(/Ready to accept connections/);
  }
}
