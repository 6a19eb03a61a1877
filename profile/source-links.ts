import { quote, UserError } from './errors.ts';
import { isJava, originOf, parsePrefixes } from './packages.ts';

/** The classes under a package prefix lie in this folder. The empty prefix stands for all of the service's own code. */
export interface SourceRoot {
  package: string;
  folder: string;
}

export interface Repository {
  /** Its address on a known host, or a template. */
  url: string;
  roots?: SourceRoot[];
}

/** Where Maven, Gradle and sbt keep the source of a module. */
export const DEFAULT_FOLDER = 'src/main/{language}';

/** By the extension of a file's name. */
export const LANGUAGES = new Map([
  ['java', 'java'],
  ['kt', 'kotlin'],
  ['scala', 'scala'],
  ['groovy', 'groovy'],
  ['clj', 'clojure'],
]);

const PLACEHOLDER = /\{(\w*)\}/g;
const IDENTIFIER = /^[\p{L}\p{N}_$-]+$/u;
const UNPRINTABLE = /[\p{Cc}\p{Cs}]/u;
const TEMPLATE_ADVICE = 'give a template, such as https://HOST/shop/blob/{revision}/{path}#L{line}';

function checkPlaceholders(text: string, what: string, known: string[]): void {
  const unknown = Array.from(text.matchAll(PLACEHOLDER)).find(([, name]) => !known.includes(name));
  if (unknown) throw new UserError(`${what} has ${quote(unknown[0])}. It may have {${known.join('}, {')}}.`);
}

function filled(text: string, values: Record<string, string>): string {
  return text.replace(PLACEHOLDER, (_, name: string) => values[name]);
}

/** The address of a repository's pages, from one that git clones. Such an address may hold a token, which goes. */
function webAddress(text: string): string {
  const overHttps = text.replace(/^(?:ssh:\/\/([^/:]+)(?::\d+)?\/|([\w.-]+@[\w.-]+):)/, 'https://$1$2/');
  const [, scheme, host, rest = ''] = /^(https?):\/\/(?:[^/?#]*@)?([^/?#@{}\\\s]+)([/?#]\S*)?$/i.exec(overHttps) ?? [];
  if (!host || UNPRINTABLE.test(text) || !URL.canParse(`${scheme}://${host}`)) {
    throw new UserError("The repository's address is not valid. Use the http or https URL of its page.");
  }
  return `${scheme}://${host}`.toLowerCase() + (rest.includes('{') ? rest : rest.replace(/(\.git)?\/?$/, ''));
}

/** Each host's form of a link, and the addresses that it holds for. A host of one's own is known by its name. */
const HOSTS: [address: RegExp, template: string][] = [
  [/^(.*\/(?:projects|users)\/[^/]+\/repos\/[^/?#]+)(?:\/browse)?$/, '$1/browse/{path}?at={revision}#{line}'],
  [/^(.*)\/scm\/([^/]+)\/([^/?#]+)$/, '$1/projects/$2/repos/$3/browse/{path}?at={revision}#{line}'],
  [/^https:\/\/bitbucket\.org(?:\/[^/?#]+){2}$/, '$&/src/{revision}/{path}#lines-{line}'],
  [/^https?:\/\/[^/]*gitlab[^/]*(?:\/(?!-\/)[^/?#]+){2,}$/, '$&/-/blob/{revision}/{path}#L{line}'],
  [/^https?:\/\/[^/]*github[^/]*(?:\/[^/?#]+){2}$/, '$&/blob/{revision}/{path}#L{line}'],
];

function templateOf(url: string): string | undefined {
  if (url.includes('{path}')) return url;
  const host = HOSTS.find(([address]) => address.test(url));
  return host && url.replace(...host);
}

function checkedRoot(root: SourceRoot): SourceRoot {
  const [prefix = '', ...others] = parsePrefixes(root.package);
  if (others.length > 0 || (prefix && !prefix.split('.').every((part) => IDENTIFIER.test(part)))) {
    throw new UserError(`${quote(root.package)} is not a package. Give each root one, such as com.shop.cart.`);
  }
  const parts = root.folder.split(/[/\\]/).filter((part) => part !== '' && part !== '.');
  if (parts.includes('..') || UNPRINTABLE.test(root.folder)) {
    throw new UserError(`${quote(root.folder)} is not a folder of the repository. Use one such as cart/src/main/java.`);
  }
  checkPlaceholders(root.folder, 'The folder', ['language', 'subpackage']);
  return { package: prefix, folder: parts.join('/') };
}

/** A repository in its usual form, or a `UserError` that shows nothing of its address. */
export function checkedRepository({ url: written, roots = [] }: Repository): Repository {
  const url = webAddress(written.trim());
  checkPlaceholders(url, 'The template', ['path', 'revision', 'line']);
  if (!templateOf(url)) {
    throw new UserError(
      `The address is not the front page of a repository on GitHub, GitLab or Bitbucket. For another host, ${TEMPLATE_ADVICE}.`,
    );
  }
  const checked = roots.map(checkedRoot);
  const repeated = checked.find((root, index) => checked.findIndex((other) => other.package === root.package) < index);
  if (repeated) throw new UserError(`Two roots are for the package ${quote(repeated.package)}. Remove one.`);
  return { url, roots: checked };
}

/** A class says which file it was compiled from. Where a profile has lost that, the outermost class names it. */
export function fileOf(className: string, statedFile?: string): string | undefined {
  if (statedFile) return statedFile.split(/[/\\]/).at(-1);
  // Lambdas' classes and proxies are made at run time.
  if (className.startsWith('$') || className.includes('$$')) return undefined;
  const [outer] = className.split('$');
  return /.Kt$/.test(outer) ? `${outer.slice(0, -2)}.kt` : `${outer}.java`;
}

/** Where a function's file lies in the repository, if it is the service's own. */
function pathOf(roots: SourceRoot[], name: string, statedFile?: string): string[] | undefined {
  const packages = name.split('.').slice(0, -1);
  const className = packages.pop();
  if (!isJava(name, 'unknown') || !className) return undefined;
  if (![...packages, className].every((part) => IDENTIFIER.test(part))) return undefined;
  const [, stem = '', extension] = /^(.+)\.(\w+)$/.exec(fileOf(className, statedFile) ?? '') ?? [];
  const language = LANGUAGES.get(extension);
  if (!language || !IDENTIFIER.test(stem)) return undefined;

  const holds = ({ package: prefix }: SourceRoot): boolean => originOf(name, 'java', prefix ? [prefix] : []) === 'own';
  const [root] = roots.filter(holds).sort((a, b) => b.package.length - a.package.length);
  if (!root) return undefined;
  const subpackage = packages.slice(root.package ? root.package.split('.').length : 0).join('/');
  const folder = filled(root.folder, { language, subpackage }).split('/');
  return [...folder, ...(root.folder.includes('{subpackage}') ? [] : packages), `${stem}.${extension}`].filter(Boolean);
}

/** The link to a function's file, at a line if one is known. `source` is as `checkedRepository` left it. */
export function sourceUrl(
  source: Repository & { revision: string },
  { name, file, line }: { name: string; file?: string; line?: number },
): string | undefined {
  const path = pathOf(source.roots?.length ? source.roots : [{ package: '', folder: DEFAULT_FOLDER }], name, file);
  const template = templateOf(source.url);
  if (!path || !template) return undefined;
  return filled(line ? template : template.replace(/#[^{]*\{line\}$/, ''), {
    path: path.map(encodeURIComponent).join('/'),
    revision: encodeURIComponent(source.revision),
    line: String(line || 1),
  });
}
