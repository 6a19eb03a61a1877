import { readdirSync, readlinkSync, type Stats, statSync } from 'node:fs';
import { basename, isAbsolute, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import yauzl from 'yauzl';
import { readStatus } from '../discovery/proc.ts';
import { attempt, Handle } from '../folder.ts';

export interface Manifest {
  title?: string;
  version?: string;
  mainClass?: string;
}

export const MANIFEST_PATH = 'META-INF/MANIFEST.MF';
export const MAX_TEXT_BYTES = 1 << 20;
/** Build tools put the manifest first, or nearly. */
const MAX_ENTRIES_SEARCHED = 20_000;
/** The JVM opens its main jar before the program opens anything. */
const MAX_DESCRIPTOR = 64;

export function isArchive(command: string): boolean {
  return /\.[jw]ar$/i.test(command);
}

export function parseManifest(manifest: string): Manifest {
  const [mainSection] = manifest.replace(/\r\n?/g, '\n').trimStart().replaceAll('\n ', '').split('\n\n', 1);
  const value = (name: string): string | undefined =>
    new RegExp(`^${name}:(.*)$`, 'im').exec(mainSection)?.[1].trim().slice(0, 200) || undefined;
  return {
    title: value('Implementation-Title'),
    version: value('Implementation-Version') ?? value('Bundle-Version'),
    mainClass: value('Start-Class') ?? value('Main-Class'),
  };
}

function findEntries(zip: yauzl.ZipFile, names: string[]): Promise<Map<string, yauzl.Entry>> {
  const found = new Map<string, yauzl.Entry>();
  const byUpperCase = new Map(names.map((name) => [name.toUpperCase(), name]));
  return new Promise((resolve, reject) => {
    zip.on('error', reject).on('end', () => resolve(found));
    zip.on('entry', (entry: yauzl.Entry) => {
      const name = byUpperCase.get(entry.fileName.toUpperCase());
      if (name && entry.uncompressedSize <= MAX_TEXT_BYTES) found.set(name, entry);
      if (found.size === names.length || zip.entriesRead >= MAX_ENTRIES_SEARCHED) resolve(found);
      else zip.readEntry();
    });
    zip.readEntry();
  });
}

/** The texts of those of `names` that an archive has. None if it cannot be read: a name from elsewhere then serves. */
export async function readArchive(archive: Handle, names: string[]): Promise<Map<string, string>> {
  const texts = new Map<string, string>();
  let zip: yauzl.ZipFile | undefined;
  try {
    if (!archive.stats().isFile()) return texts;
    const settings = { lazyEntries: true, autoClose: false };
    zip = await promisify<string, yauzl.Options, yauzl.ZipFile>(yauzl.open)(archive.path, settings);
    for (const [name, entry] of await findEntries(zip, names)) {
      const content = await promisify<yauzl.Entry, NodeJS.ReadableStream>(zip.openReadStream).call(zip, entry);
      texts.set(name, await text(content));
    }
    return texts;
  } catch {
    return texts;
  } finally {
    zip?.close();
  }
}

async function readManifest(path: string, accepts: (stats: Stats) => boolean): Promise<Manifest | undefined> {
  const jar = attempt(() => Handle.following(path));
  try {
    const manifest = jar && accepts(jar.stats()) && (await readArchive(jar, [MANIFEST_PATH])).get(MANIFEST_PATH);
    return manifest ? parseManifest(manifest) : undefined;
  } finally {
    jar?.close();
  }
}

/** Reads the jar that a JVM of user `uid` holds open: the right one even in a container, or after a deployment. */
export async function readOpenManifest(pid: number, command: string, uid: number): Promise<Manifest | undefined> {
  if (!isArchive(command) || readStatus(pid)?.uid !== uid) return undefined;
  const named = attempt(() => statSync(`/proc/${pid}/${isAbsolute(command) ? 'root' : 'cwd'}/${command}`));
  const descriptors = (attempt(() => readdirSync(`/proc/${pid}/fd`)) ?? []).filter((fd) => Number(fd) < MAX_DESCRIPTOR);
  const path = descriptors
    .map((fd) => `/proc/${pid}/fd/${fd}`)
    .find((link) =>
      attempt(() => {
        if (basename(readlinkSync(link)).replace(/ \(deleted\)$/, '') === basename(command)) return true;
        const { dev, ino } = statSync(link);
        return dev === named?.dev && ino === named.ino;
      }),
    );
  return path ? readManifest(path, () => true) : undefined;
}

/** Reads the jar of a JVM that has ended, unless it was changed after the JVM started. */
export async function readManifestAt(folder: string, command: string, startMs: number): Promise<Manifest | undefined> {
  if (!isArchive(command)) return undefined;
  return readManifest(resolve(folder, command), ({ ctimeMs }) => ctimeMs <= startMs + 1000);
}
