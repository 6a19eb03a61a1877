import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { packagePath } from '../runtime/package.ts';
import { portableTarget } from './build-portable.ts';
import { execute } from './native-toolchain.ts';

interface Notice {
  name: string;
  text: string;
}

interface LockedPackage {
  version: string;
  license?: string;
}

const LICENCE_FILE = /^(licen[sc]e|copying|notice)/i;
const UNPACK = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:unpack-dependencies';

const read = (...path: string[]): string => readFileSync(join(...path), 'utf8').trim();

function licenceTexts(folder: string): string {
  const files = readdirSync(folder, { withFileTypes: true }).filter(
    (file) => file.isFile() && LICENCE_FILE.test(file.name),
  );
  return files.map(({ name }) => read(folder, name)).join('\n\n');
}

/** From npm's own record of what it installed. */
function npmNotices(root: string): Notice[] {
  const packages: Record<string, LockedPackage> = JSON.parse(read(root, 'node_modules/.package-lock.json')).packages;
  return Object.entries(packages).map(([path, { version, license }]) => {
    const name = `${path.split('node_modules/').at(-1)} ${version}`;
    const text = licenceTexts(join(root, path));
    if (!text && !license) throw new Error(`${name} names no licence, so it cannot be released. Replace it.`);
    return {
      name: license ? `${name} (${license})` : name,
      text: text || 'No licence file comes with this. The texts are at https://spdx.org/licenses/.',
    };
  });
}

/** The jars hold no licence file, but each source begins with the licence. */
async function mavenNotices(): Promise<Notice[]> {
  const scratch = mkdtempSync(join(tmpdir(), 'fleetflame-notices-'));
  try {
    const sources = join(scratch, 'sources');
    const settings = [
      `output=${scratch}`,
      `outputDirectory=${sources}`,
      'classifier=sources',
      'mdep.useSubDirectoryPerArtifact',
    ];
    await execute('mvn', ['-q', '-B', UNPACK, ...settings.map((setting) => `-D${setting}`)], {
      cwd: packagePath('agent/probes'),
    });
    return readdirSync(sources).map((artifact) => {
      const files = readdirSync(join(sources, artifact), { recursive: true, encoding: 'utf8' }).sort();
      const source = files.find((file) => /\/[A-Z]\w*\.java$/.test(file));
      const header = source && /^(\/\/.*\n)+/.exec(read(sources, artifact, source))?.[0];
      if (!header?.includes('Copyright')) throw new Error(`The sources of ${artifact} do not begin with a licence.`);
      return { name: artifact.replace(/-sources.*/, ''), text: header.replace(/^\/\/ ?/gm, '').trim() };
    });
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** Zig links in LLVM's C++ runtime, and its own compiler-rt. */
async function runtimeNotices(): Promise<Notice[]> {
  const prefix = dirname(dirname((await portableTarget('x64')).compiler));
  const llvm = ['libcxx', 'libcxxabi', 'libunwind'].map((name) => ({
    name: `LLVM's ${name}`,
    text: read(prefix, 'lib/zig', name, 'LICENSE.TXT'),
  }));
  // Conda does not install a package's own licence, but says where it unpacked it.
  const [record] = readdirSync(join(prefix, 'conda-meta')).filter((name) => /^zig-\d/.test(name));
  const { version, extracted_package_dir: unpacked } = JSON.parse(read(prefix, 'conda-meta', record));
  return [...llvm, { name: `Zig ${version}'s compiler-rt`, text: read(unpacked, 'info/licenses/zig-source/LICENSE') }];
}

/** Hundreds of packages share a few texts, and each is given once. */
function section(notices: Notice[]): string {
  const namesByText = new Map<string, string[]>();
  for (const { name, text } of notices) namesByText.set(text, [...(namesByText.get(text) ?? []), name]);
  return Array.from(namesByText, ([text, names]) => `${names.map((name) => `## ${name}\n`).join('')}\n${text}\n`).join(
    '\n',
  );
}

/** The licences of all third-party code in a release that is staged in `root`, with its dependencies installed. */
export async function thirdPartyNotices(root: string): Promise<string> {
  return [
    '# In the native agent, libfleetflame.so\n',
    section([...(await mavenNotices()), ...(await runtimeNotices())]),
    '# In the dashboard\n',
    // Vite writes this as it bundles.
    `${read(root, 'dist/web/notices.md').replace(/^.*?(?=^## )/ms, '')}\n`,
    '# In the servers, the daemon and the commands\n',
    section(npmNotices(root)),
  ].join('\n');
}
