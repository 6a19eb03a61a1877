import { mkdirSync, readdirSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { buildPortable } from '../../scripts/build-portable.ts';
import { CACHE } from '../support/conda.ts';
import { execute, folderOnce, type Jdk } from '../support/jvm.ts';

const PACKAGES = ['default-jre-headless', 'libc6', 'libgcc-s1', 'libstdc++6', 'zlib1g'];

/** Unpacks Debian's packages for arm64, with lists of its own so that the machine's apt is left alone. */
async function unpackPackages(folder: string): Promise<void> {
  const cwd = join(folder, 'apt');
  mkdirSync(join(cwd, 'partial'), { recursive: true });
  writeFileSync(join(cwd, 'status'), '');
  const settings = [
    ...['APT::Architecture=arm64', 'APT::Architectures=arm64'],
    ...[`Dir::State::Lists=${cwd}`, `Dir::State::status=${cwd}/status`, `Dir::Cache=${cwd}`],
  ].flatMap((setting) => ['-o', setting]);
  await execute('apt-get', [...settings, 'update']);
  const { stdout } = await execute('apt-cache', [...settings, 'depends', PACKAGES[0]]);
  await execute('apt-get', [...settings, 'download', ...PACKAGES, /openjdk-\d+-jre-headless/.exec(stdout)[0]], { cwd });
  for (const file of readdirSync(cwd).filter((name) => name.endsWith('.deb'))) {
    await execute('dpkg-deb', ['--extract', file, folder], { cwd });
  }
  rmSync(cwd, { recursive: true });

  const { stdout: absoluteLinks } = await execute('find', [folder, '-lname', '/*']);
  for (const link of absoluteLinks.split('\n').filter(Boolean)) {
    const target = relative(dirname(link), join(folder, readlinkSync(link)));
    rmSync(link);
    symlinkSync(target, link);
  }
}

/** The command that runs an arm64 program, and a JVM to run with it. */
export async function emulatedArm64(): Promise<{ emulator: string[]; jdk: Jdk }> {
  const root = await folderOnce(join(CACHE, 'debian-arm64'), unpackPackages);
  const home = join(root, 'usr/lib/jvm/default-java');
  const version = Number(/java-1\.(\d+)/.exec(readlinkSync(home))[1]);
  return { emulator: ['qemu-aarch64', '-L', root], jdk: { home, version, agentPath: await buildPortable('arm64') } };
}
