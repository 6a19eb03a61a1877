// A launcher's name is shared by unrelated programs. This finds the name that the program behind one gives itself.
import { basename, dirname, isAbsolute, join } from 'node:path';
import { unwrapped } from '../../../profile/control/settings.ts';
import { parseOtelAttributes } from '../agent-options.ts';
import { namespaceOf, readStatus } from '../discovery/proc.ts';
import { openInProcess } from '../discovery/process-files.ts';
import { attempt, Folder, Handle } from '../folder.ts';
import { isArchive, MANIFEST_PATH, MAX_TEXT_BYTES, type Manifest, parseManifest, readArchive } from './manifest.ts';
import { entryPoint, isGeneric, nameOfClass, stemOfArchive } from './service-name.ts';

export interface Launch {
  javaCommand: string;
  classPath: string;
  /** Those of `NAMING_PROPERTIES` that are set. */
  properties: Record<string, string>;
}

/** Opens a path as a JVM sees it, if that is in reach and the JVM may read it. */
export type OpenFile = (path: string) => Handle | undefined;

const OTEL_ATTRIBUTES = 'otel.resource.attributes';
/** Strongest first. */
const NAME_PROPERTIES = [
  'otel.service.name',
  OTEL_ATTRIBUTES,
  'spring.application.name',
  'quarkus.application.name',
  'micronaut.application.name',
  'dd.service',
  'elastic.apm.service_name',
];
const DEPLOYMENT_FOLDERS = {
  'catalina.base': 'webapps',
  'jetty.base': 'webapps',
  'jboss.server.base.dir': 'deployments',
};
/** The agent records the same ones, in agent/native/output/run_info.cpp. */
export const NAMING_PROPERTIES = [...NAME_PROPERTIES, ...Object.keys(DEPLOYMENT_FOLDERS)];

const CONFIG_FILES = ['config/', '', 'BOOT-INF/classes/', 'WEB-INF/classes/'].flatMap((folder) =>
  ['properties', 'yml', 'yaml'].map((extension) => `${folder}application.${extension}`),
);
const WEB_XML = 'WEB-INF/web.xml';
const BUNDLED_WEBAPPS = /^(docs|examples|manager|host-manager)$/;
const SAMPLE_DISPLAY_NAMES = /^(Archetype Created Web Application|Welcome to Tomcat)$/;
const MAX_CLASS_PATH_ENTRIES = 4;
const MAX_LISTED_NAMES = 100;

/** A placeholder, such as ${NAME} or @name@, is filled in from what cannot be seen here. */
function usable(value: unknown): string {
  return typeof value === 'string' && !/\$\{|^@.*@$/.test(value) ? unwrapped(value) : '';
}

function nameAmong(valueFor: (property: string) => unknown): string {
  const names = NAME_PROPERTIES.map((property) => {
    const value = usable(valueFor(property));
    return property === OTEL_ATTRIBUTES ? parseOtelAttributes(value).get('service.name') : value;
  });
  return names.find(Boolean) ?? '';
}

/** YAML may nest a dotted key at any of its dots. */
function yamlValue(node: unknown, property: string): unknown {
  if (typeof node !== 'object' || node === null) return undefined;
  for (const [key, child] of Object.entries(node)) {
    if (key === property) return child;
    const value = property.startsWith(`${key}.`) && yamlValue(child, property.slice(key.length + 1));
    if (value) return value;
  }
  return undefined;
}

/** Only a file's first document counts: later ones hold for profiles that may not be active. */
async function nameInConfig(path: string, text: string): Promise<string> {
  if (path.endsWith('.properties')) {
    const [first] = text.split(/^[#!]---\r?$/m, 1);
    const pairs = first.split(/[\r\n]+/).map((line) => /^([\w.]+)\s*[=:\s](.*)$/s.exec(line.trim())?.slice(1) ?? []);
    return nameAmong((property) => pairs.findLast(([key]) => key === property)?.[1].trim());
  }
  const { parseAllDocuments } = await import('yaml');
  const first = attempt(() => parseAllDocuments(text, { schema: 'failsafe', uniqueKeys: false })[0]?.toJS());
  return nameAmong((property) => yamlValue(first, property));
}

/** A program's files, in a folder or an archive. */
class Bundle {
  private constructor(private readonly texts: Map<string, string>) {}

  static async read(open: OpenFile, path: string): Promise<Bundle> {
    const names = [...CONFIG_FILES, MANIFEST_PATH, WEB_XML];
    const archive = isArchive(path) ? open(path) : undefined;
    if (archive?.stats().isFile()) return new Bundle(await readArchive(archive, names).finally(() => archive.close()));
    archive?.close();
    return new Bundle(new Map(names.map((name) => [name, readText(open, join(path, name))])));
  }

  async configuredName(): Promise<string> {
    for (const path of CONFIG_FILES) {
      const text = this.texts.get(path);
      const name = text && (await nameInConfig(path, text));
      if (name) return name;
    }
    return '';
  }

  get manifest(): Manifest {
    return parseManifest(this.texts.get(MANIFEST_PATH) ?? '');
  }

  get displayName(): string {
    const name = usable(topLevelElement(this.texts.get(WEB_XML) ?? '', 'display-name', /<(servlet|filter)>/));
    return SAMPLE_DISPLAY_NAMES.test(name) ? '' : name;
  }
}

function readText(open: OpenFile, path: string): string {
  return attempt(() => open(path)?.use((file) => file.readStart(MAX_TEXT_BYTES).toString())) ?? '';
}

function listFolder(open: OpenFile, path: string): string[] {
  return (
    attempt(() => open(path)?.use((folder) => Folder.open(folder.path).use((it) => it.names(MAX_LISTED_NAMES)))) ?? []
  );
}

/** Drops what stands between each `start` and its `end`. */
function without(text: string, start: string, end: string): string {
  return text
    .split(start)
    .map((part, index) => (index === 0 ? part : part.split(end).slice(1).join(end)))
    .join('');
}

/** The text of an XML element that comes before any of those that hold elements of the same name. */
function topLevelElement(xml: string, name: string, firstNested: RegExp): string | undefined {
  const [head] = without(without(xml, '<!--', '-->'), '<parent>', '</parent>').split(firstNested, 1);
  return new RegExp(`<${name}>([^<]{1,500})</${name}>`).exec(head)?.[1];
}

/** By the configuration in the working directory or on the class path; else, if `byManifest`, by a manifest there. */
async function nameOnClassPath({ javaCommand, classPath }: Launch, open: OpenFile, byManifest = true): Promise<string> {
  const entries = isArchive(javaCommand) ? [javaCommand] : classPath.split(':', MAX_CLASS_PATH_ENTRIES);
  let manifestName = '';
  for (const path of new Set(['.', ...entries.filter(Boolean)])) {
    const bundle = await Bundle.read(open, path);
    const name = await bundle.configuredName();
    if (name) return name;
    const { title, mainClass } = bundle.manifest;
    const isOwn = byManifest && mainClass && !isLauncher(mainClass);
    if (isOwn) manifestName ||= usable(title) || nameOfClass(mainClass);
  }
  return manifestName;
}

/** Quarkus puts the program's name in the runner's manifest, and its jar in `app`. */
async function nameOfQuarkus(launch: Launch, open: OpenFile): Promise<string> {
  const runner = isArchive(launch.javaCommand) ? launch.javaCommand : launch.classPath.split(':', 1)[0];
  const jars = listFolder(open, join(dirname(runner), 'app')).filter(isArchive);
  return (
    (await nameOnClassPath(launch, open, false)) ||
    usable((await Bundle.read(open, runner)).manifest.title) ||
    (jars.length === 1 ? stemOfArchive(jars[0]) : '')
  );
}

/** A server is named for its application if it has just one. */
async function nameOfWebapp({ properties }: Launch, open: OpenFile): Promise<string> {
  const [base, name] = Object.entries(DEPLOYMENT_FOLDERS).find(([property]) => properties[property]) ?? ['', 'webapps'];
  const folder = join(properties[base] ?? '.', name);
  const isWebapp = (entry: string): boolean =>
    /\.[we]ar$/i.test(entry) || listFolder(open, join(folder, entry)).includes('WEB-INF');
  const entries = listFolder(open, folder).filter((entry) => !BUNDLED_WEBAPPS.test(entry) && isWebapp(entry));
  // An archive before the folder that it is unpacked to, which is not there yet at a first start.
  const webapps = new Map<string, Bundle>();
  for (const entry of entries.sort().reverse()) {
    const stem = stemOfArchive(entry.replace(/##.*/, ''));
    if (webapps.size > 2) return '';
    if (!webapps.has(stem)) webapps.set(stem, await Bundle.read(open, join(folder, entry)));
  }
  // ROOT often holds only a welcome page.
  if (webapps.size > 1) webapps.delete('ROOT');
  if (webapps.size !== 1) return '';
  const [[stem, bundle]] = webapps;
  return (
    (await bundle.configuredName()) || (!isGeneric(stem) && stem) || usable(bundle.manifest.title) || bundle.displayName
  );
}

/** Not by the module's configuration, or its tests would be taken for the service itself. */
async function nameOfMavenTests(_: Launch, open: OpenFile): Promise<string> {
  const nested = /<(dependencies|dependencyManagement|build|profiles|reporting)>/;
  const artifact = usable(topLevelElement(readText(open, 'pom.xml'), 'artifactId', nested));
  return artifact && `${artifact}-tests`;
}

const nameInConfiguration = (launch: Launch, open: OpenFile): Promise<string> => nameOnClassPath(launch, open, false);

/** By what `entryPoint` gives, with where to look for the program's name. */
const LAUNCHERS: [entryPoints: string[], findName: (launch: Launch, open: OpenFile) => Promise<string>][] = [
  [
    ['Jar', 'War', 'Properties'].flatMap((kind) =>
      ['', 'launch.'].map((place) => `org.springframework.boot.loader.${place}${kind}Launcher`),
    ),
    nameOnClassPath,
  ],
  [['quarkus-run', 'io.quarkus.bootstrap.runner.QuarkusEntryPoint', 'io.quarkus.runner.GeneratedMain'], nameOfQuarkus],
  [
    [
      'org.apache.catalina.startup.Bootstrap',
      'Apache Tomcat Bootstrap',
      'org.eclipse.jetty.start.Main',
      'org.eclipse.jetty.xml.XmlConfiguration',
      'jboss-modules',
      'org.jboss.modules.Main',
    ],
    nameOfWebapp,
  ],
  [['surefirebooter', 'org.apache.maven.surefire.booter.ForkedBooter'], nameOfMavenTests],
  [
    [
      'clojure.main',
      'io.ktor.server.netty.EngineMain',
      'io.vertx.core.Launcher',
      'jetty-runner',
      'org.apache.karaf.main.Main',
      'org.codehaus.groovy.tools.GroovyStarter',
      'org.jruby.Main',
      'payara-micro',
      'play.core.server.ProdServerStart',
      'webapp-runner',
      'weblogic.Server',
      'ws-server',
    ],
    nameInConfiguration,
  ],
];

function finderFor(entry: string): (typeof LAUNCHERS)[number][1] | undefined {
  const withoutModule = entry.slice(entry.lastIndexOf('/') + 1);
  return LAUNCHERS.find(([entryPoints]) => entryPoints.includes(withoutModule))?.[1];
}

export function isLauncher(entry: string): boolean {
  return finderFor(entry) !== undefined;
}

/** Empty if the program gives itself no name, or if its command is not a launcher: that keeps the name that it has. */
export async function nameBehindLauncher(launch: Launch, manifest: Manifest, open: OpenFile): Promise<string> {
  const findName = finderFor(entryPoint(launch.javaCommand, manifest).text);
  if (!findName) return '';
  return nameAmong((property) => launch.properties[property]) || findName(launch, open);
}

/** The files of a running JVM. In a container no link is followed, since it could lead to the host's files. */
export function filesOfProcess(pid: number): OpenFile {
  const status = readStatus(pid);
  const isContained = namespaceOf(pid, 'mnt') !== namespaceOf('self', 'mnt');
  return (path) => {
    const file = attempt(() =>
      isContained
        ? openInProcess(pid, dirname(path)).use((folder) => folder.entry(basename(path)))
        : Handle.following(`/proc/${pid}/${isAbsolute(path) ? 'root' : 'cwd'}/${path}`),
    );
    if (!file) return undefined;
    const { uid, gid, mode } = file.stats();
    const mayRead = status && (status.uid === 0 || uid === status.uid || mode & (gid === status.gid ? 0o044 : 0o004));
    if (mayRead) return file;
    file.close();
    return undefined;
  };
}
