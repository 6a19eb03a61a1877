// Names in a profile are untrusted, so no path is made of them: they only pick among the files that a walk has found.
import { type Dirent, opendirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, extname, join } from 'node:path';
import { causeOf } from '../../agent/host/folder.ts';
import { UserError } from '../../profile/errors.ts';
import { fileOf, LANGUAGES } from '../../profile/source-links.ts';

const MAX_ENTRIES = 1_000_000;
const MAX_FILE_BYTES = 8 << 20;
/** Builds copy and generate sources there. */
const OUTPUT_FOLDER = /(?:^|\/)(?:build|target|out|bin)\//;
const COMMENT = /\/\*[\s\S]*?(?:\*\/|$)|\/\/.*/g;
const PACKAGE = /^[ \t]*package[ \t]+(?!object\b)([\p{L}\p{N}_$.`]+)/gmu;
const DECLARATION = /(?<![\w.:$`])(?:class|interface|enum|record|object|trait|fun|val|def)[ \t]/;

/** A function's file: `path` is under the folder. With a `problem`, it is the path that its package suggests. */
export interface SourceFile {
  path: string;
  lines?: string[];
  problem?: string;
}

/** Scala may declare its package in several clauses. Below the first declaration, one is a part of a string. */
function packageIn(text: string): string {
  const [head] = text.replace(COMMENT, '').split(DECLARATION, 1);
  return Array.from(head.matchAll(PACKAGE), ([, name]) => name.replaceAll('`', '')).join('.');
}

/** Windows saves text as UTF-16 too, and marks it so. */
function decoded(bytes: Buffer): string {
  const mark = bytes.toString('hex', 0, 2);
  return new TextDecoder(mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8').decode(bytes);
}

/** The source files under a folder. Links are not followed, and hidden folders are left out. */
export class SourceFiles {
  private readonly pathsByName = new Map<string, string[]>();
  private readonly found = new Map<string, SourceFile>();

  constructor(private readonly folder: string) {
    try {
      opendirSync(folder).closeSync();
    } catch (error) {
      throw new UserError(`Cannot read ${folder}: ${causeOf(error)}. Give --source the folder of a checkout.`);
    }
    let count = 0;
    const waiting = [''];
    for (let parent = waiting.pop(); parent !== undefined; parent = waiting.pop()) {
      for (const entry of this.entriesOf(parent)) {
        if (++count > MAX_ENTRIES)
          throw new UserError(`${folder} holds more than a million files. Give --source the folder of one project.`);
        const { name } = entry;
        if (entry.isDirectory() && !name.startsWith('.') && name !== 'node_modules') waiting.push(join(parent, name));
        else if (entry.isFile() && LANGUAGES.has(extname(name).slice(1)))
          this.pathsByName.set(name, [...(this.pathsByName.get(name) ?? []), join(parent, name)]);
      }
    }
  }

  /** The same object for all the functions of one file. */
  find(functionName: string, statedFile?: string): SourceFile {
    const packages = functionName.split('.').slice(0, -1);
    const name = fileOf(packages.pop() ?? '', statedFile);
    if (!name || name === '.java') return { path: functionName, problem: 'The profile does not name its file.' };
    const key = [...packages, name].join('/');
    const file = this.found.get(key) ?? this.search(packages, name, !statedFile);
    this.found.set(key, file);
    return file;
  }

  private search(packages: string[], name: string, isGuessed: boolean): SourceFile {
    const stem = basename(name, extname(name));
    const names = isGuessed ? [...LANGUAGES.keys()].map((extension) => `${stem}.${extension}`) : [name];
    const usual = [...packages, name].join('/');
    // Kotlin's and Scala's folders need not follow their packages, so it is the declared one that counts.
    const matching = names
      .flatMap((each) => this.pathsByName.get(each) ?? [])
      .sort()
      .map((path) => this.read(path))
      .filter(({ path, lines }) =>
        lines && !path.endsWith('.clj')
          ? packageIn(lines.join('\n')) === packages.join('.')
          : `/${dirname(path)}`.endsWith(`/${packages.join('/')}`),
      );
    const written = matching.filter(({ path }) => !OUTPUT_FOLDER.test(path.split(/(?:^|\/)src\//)[0].concat('/')));
    const candidates = written.length > 0 ? written : matching;
    if (candidates.length === 1) return candidates[0];
    if (candidates.length === 0) return { path: usual, problem: `It is not under ${this.folder}.` };
    const paths = candidates.map(({ path }) => path).join(', ');
    return { path: usual, problem: `It could be any of ${paths}. Give --source the folder of one.` };
  }

  private read(path: string): SourceFile {
    const whole = join(this.folder, path);
    try {
      if (statSync(whole).size > MAX_FILE_BYTES)
        return { path, problem: `It is larger than ${MAX_FILE_BYTES >> 20} MB.` };
      const text = decoded(readFileSync(whole));
      return { path, lines: text.replace(/(?:\r\n?|\n)$/, '').split(/\r\n?|\n/) };
    } catch (error) {
      return { path, problem: `It cannot be read: ${causeOf(error)}.` };
    }
  }

  /** A folder that cannot be read has no files to offer. */
  private entriesOf(path: string): Dirent[] {
    try {
      return readdirSync(join(this.folder, path), { withFileTypes: true });
    } catch {
      return [];
    }
  }
}
