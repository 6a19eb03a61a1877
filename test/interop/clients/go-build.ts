import { join } from 'node:path';
import { packagePath } from '../../../runtime/package.ts';
import { findProgram } from '../../../scripts/native-toolchain.ts';
import { condaPackage } from '../../support/conda.ts';
import { execute } from '../../support/jvm.ts';

/** Builds the Go clients with the machine's Go, or else conda-forge's, and gives the folder of the programs. */
export async function buildGoClients(): Promise<string> {
  const go = findProgram('go') ?? join(await condaPackage('go', 'go-nocgo>=1.25'), 'bin/go');
  const folder = packagePath('.cache/go-clients');
  const options = { cwd: packagePath('test/interop/clients/go'), env: { ...process.env, CGO_ENABLED: '0' } };
  const { stdout: root } = await execute(go, ['env', 'GOROOT'], options);
  const { stdout: unformatted } = await execute(join(root.trim(), 'bin/gofmt'), ['-l', '.'], options);
  if (unformatted) throw new Error(`Run gofmt on ${unformatted}`);
  await execute(go, ['build', '-buildvcs=false', '-o', `${folder}/`, './...'], options);
  return folder;
}
