import { execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { attempt } from '../../agent/host/folder.ts';
import { packagePath } from '../../runtime/package.ts';
import { defaultJdk } from '../support/jvm.ts';
import { Process, temporaryFolder } from '../support/process.ts';

export interface Mount {
  from: string;
  to: string;
  readOnly?: boolean;
}

/** Stands in for an image, from this machine's files. */
export interface Image {
  entrypoint: string[];
  user: string;
  mounts: Mount[];
}

export interface ContainerSettings {
  image: Image;
  args: string[];
  env: Record<string, string>;
  mounts: Mount[];
  /** UID:GID. Default: the image's. */
  user?: string;
  readOnlyRoot?: boolean;
  capabilities?: string[];
  hostPids?: boolean;
}

/** The entry point and user of a stage of the Dockerfile. */
export function dockerStage(name: string): Omit<Image, 'mounts'> {
  const stages = readFileSync(packagePath('Dockerfile'), 'utf8').split(/^FROM /m);
  const stage = stages.find((text) => text.includes(` AS ${name}\n`)) ?? '';
  const instruction = (word: string) => new RegExp(`^${word} (.*)$`, 'm').exec(stage)?.[1] ?? '';
  return { entrypoint: JSON.parse(instruction('ENTRYPOINT')), user: instruction('USER') };
}

const inPlace = (path: string): Mount => ({ from: path, to: path });

function systemSettings(): string[] {
  const names = readdirSync('/etc').filter((name) => /^(java|ssl$|nsswitch|ld\.so\.cache)/.test(name));
  return names.map((name) => join('/etc', name));
}

/** Only the package's files, and not the checkout's folder, which may be closed to other users. */
export function fleetflameImage(): Image {
  const { files } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'));
  const code = [...files, 'package.json', 'node_modules'].map((file) => packagePath(file)).filter(existsSync);
  return { ...dockerStage('fleetflame'), mounts: ['/usr/bin', dirname(process.execPath), ...code].map(inPlace) };
}

/** A JDK and classes in /app, with no shell. */
export function jvmMounts(classes: string): Mount[] {
  return [inPlace(defaultJdk().home), { from: classes, to: '/app' }];
}

function childOf(pid: number | undefined): number {
  return Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'), 10);
}

export class Container extends Process {
  /** As this process sees it: the last in the line of those that made its namespaces. */
  get pid(): number {
    if (!this.isRunning) throw new Error(`The container has ended:\n${this.stdout}${this.stderr}`);
    let pid = childOf(this.child.pid);
    while (readFileSync(`/proc/${pid}/comm`, 'utf8') === 'unshare\n') pid = childOf(pid);
    return pid;
  }

  /** Whether a command succeeds among its files. It fails while the container is still being made. */
  passes(command: string[]): boolean {
    return (
      attempt(() => execFileSync('chroot', [`/proc/${this.pid}/root`, ...command], { stdio: 'pipe' })) !== undefined
    );
  }

  /** Keeps it from running until `action` is done. */
  async whilePaused<Result>(action: () => Promise<Result>): Promise<Result> {
    const { pid } = this;
    process.kill(pid, 'SIGSTOP');
    try {
      return await action();
    } finally {
      process.kill(pid, 'SIGCONT');
      // nsenter stops with its child.
      this.child.kill('SIGCONT');
    }
  }

  override stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    if (this.isRunning) process.kill(this.pid, signal);
    return this.exited;
  }
}

/**
 * Runs containers with unshare: each has its own root, user, capabilities and pids. They share the loopback network. A
 * container that is given the host's pids sees only this machine's processes, so it cannot touch another test's JVM.
 */
export class Machine {
  private readonly init = new Process('unshare', ['--pid', '--kill-child', 'sh', '-c', 'echo up; exec sleep infinity']);
  private readonly hostsFile = join(temporaryFolder(), 'hosts');
  private readonly network = `127.${randomInt(1, 255)}.${randomInt(1, 255)}`;
  private readonly addresses = new Map([['localhost', '127.0.0.1']]);

  static async start(): Promise<Machine> {
    if (process.geteuid?.() !== 0) throw new Error('Run this test as root: its containers have users of their own.');
    const machine = new Machine();
    machine.addressOf('localhost');
    await machine.init.waitForOutput(/up/);
    return machine;
  }

  /** A loopback address of its own, under which containers find this name. So each service keeps its usual ports. */
  addressOf(name: string): string {
    const address = this.addresses.get(name) ?? `${this.network}.${this.addresses.size}`;
    this.addresses.set(name, address);
    writeFileSync(this.hostsFile, Array.from(this.addresses, ([host, ip]) => `${ip} ${host}\n`).join(''));
    return address;
  }

  run(settings: ContainerSettings): Container {
    const { image, args, env, capabilities = [] } = settings;
    const root = temporaryFolder();
    const system = ['/usr/lib', '/usr/lib64', '/lib', '/lib64', ...systemSettings()].filter(existsSync).map(inPlace);
    const own = [
      { from: this.hostsFile, to: '/etc/hosts' },
      { from: '/usr/bin/setpriv', to: '/setpriv' },
    ];
    const mounts = [
      ...[...system, ...own, ...image.mounts].map((mount) => ({ ...mount, readOnly: true })),
      ...['/dev/null', '/dev/random', '/dev/urandom'].map(inPlace),
      ...settings.mounts,
    ];
    const script = [
      `mount -t tmpfs -o mode=755 tmpfs ${root}`,
      `cd ${root}; mkdir proc; mkdir -m 1777 tmp; mount -t proc proc proc`,
      // Every mount point is made before the first mount, so that nothing is ever written to the real folders.
      ...mounts.map(
        ({ from, to }) => `if [ -d '${from}' ]; then mkdir -p '.${to}'; else install -D /dev/null '.${to}'; fi`,
      ),
      ...mounts.map((mount: Mount) => `mount --bind -o ${mount.readOnly ? 'ro' : 'rw'} '${mount.from}' '.${mount.to}'`),
      settings.readOnlyRoot ? `mount -o remount,bind,ro ${root}` : '',
      'exec "$@"',
    ];
    const path = [
      packagePath('bin'),
      dirname(process.execPath),
      join(defaultJdk().home, 'bin'),
      '/usr/sbin',
      '/usr/bin',
    ];
    const variables = Object.entries({ PATH: path.join(':'), ...env }).map((pair) => pair.join('='));
    const [uid, gid] = (settings.user ?? image.user).split(':');
    const bounds = ['-all', ...capabilities.map((name) => `+${name.toLowerCase()}`)].join(',');
    return new Container('nsenter', [
      `--pid=/proc/${this.init.child.pid}/ns/pid_for_children`,
      ...['unshare', '--mount', ...(settings.hostPids ? [] : ['--pid', '--kill-child'])],
      ...['sh', '-ec', script.join('\n'), 'sh', 'env', '-i', ...variables, 'chroot', root, '/setpriv'],
      ...[`--reuid=${uid}`, `--regid=${gid}`, '--clear-groups', '--no-new-privs', `--bounding-set=${bounds}`],
      ...image.entrypoint,
      ...args,
    ]);
  }

  /** Ends all its containers, so that none still writes when their folders are removed. */
  async stop(): Promise<void> {
    process.kill(childOf(this.init.child.pid), 'SIGKILL');
    await this.init.exited;
  }
}
