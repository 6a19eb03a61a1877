import { copyFileSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../runtime/package.ts';
import { buildTarget } from '../../scripts/build-native.ts';
import { buildPortable, portableTarget } from '../../scripts/build-portable.ts';
import { CACHE, condaPackage } from '../support/conda.ts';
import { folderOnce, type Jdk } from '../support/jvm.ts';

export async function withReleasedAgent(jdk: Jdk): Promise<Jdk> {
  return { ...jdk, agentPath: await buildPortable('x64') };
}

/** The workloads' native library is built as the released agent is, so that it loads wherever that does. */
async function withPortableLibraries(jdk: Jdk): Promise<Jdk> {
  const released = await withReleasedAgent(jdk);
  const nativesPath = await buildTarget({
    ...(await portableTarget('x64')),
    sources: ['../../test/workloads/natives.cpp', 'portable/thread_storage.cpp'],
    compileFlags: ['-O2', '-fPIC'],
    linkFlags: ['-O2', '-s', '-shared'],
    output: packagePath('build/portable-natives/libnatives.so'),
  });
  return { ...released, nativesPath };
}

/** conda-forge's JDK 11, started by the loader and with the libraries of CentOS 7. */
export async function oldGlibcJdk(): Promise<Jdk> {
  const glibc = join(await condaPackage('glibc-2.17', 'sysroot_linux-64=2.17'), 'x86_64-conda-linux-gnu/sysroot/lib64');
  const jdk = join(await condaPackage('jdk-11', 'openjdk=11'), 'lib/jvm');
  // The launcher looks for the JVM beside the running executable, which is then the loader.
  const home = await folderOnce(join(CACHE, 'jdk-11-on-glibc-2.17'), async (folder) => {
    mkdirSync(join(folder, 'bin'));
    symlinkSync(join(jdk, 'lib'), join(folder, 'lib'));
    copyFileSync(join(glibc, 'ld-2.17.so'), join(folder, 'bin/ld.so'));
    const script = `#!/bin/sh\nexec "\${0%/*}/ld.so" --library-path '${glibc}' '${jdk}/bin/java' "$@"\n`;
    writeFileSync(join(folder, 'bin/java'), script, { mode: 0o755 });
  });
  return withPortableLibraries({ home, version: 11 });
}
