import type { FrameKind } from './model.ts';

/** `runtime` is native, JVM and kernel code; `unattributed` is weight under a marker such as `[truncated]`. */
export const ORIGINS = ['own', 'third-party', 'jdk', 'runtime', 'unattributed'] as const;
export type Origin = (typeof ORIGINS)[number];

const DEFAULT_PACKAGE = '(default package)';

const JDK_PREFIXES = [
  'java',
  'javax',
  'jdk',
  'sun',
  'com.sun',
  'org.w3c.dom',
  'org.xml.sax',
  'org.ietf.jgss',
  'org.jcp',
];

/** Widely used libraries, and those that live under a prefix of the JDK's without being part of it. */
const OUTSIDE_JDK = [
  ...['javax.servlet', 'javax.persistence', 'javax.ws', 'javax.inject', 'javax.validation', 'javax.mail', 'javax.jms'],
  ...['javax.el', 'javax.xml.bind', 'com.sun.jersey', 'com.sun.jna', 'com.sun.mail', 'com.sun.xml.bind'],
];
const LIBRARY_PREFIXES = [
  ...OUTSIDE_JDK,
  ...['akka', 'clojure', 'feign', 'groovy', 'jakarta', 'javassist', 'kafka', 'kotlin', 'kotlinx', 'okhttp3', 'okio'],
  ...['oracle', 'reactor', 'retrofit2', 'scala', 'ch.qos', 'redis.clients', 'software.amazon', 'net.bytebuddy'],
  ...['com.amazonaws', 'com.azure', 'com.datastax', 'com.esotericsoftware', 'com.fasterxml', 'com.github.benmanes'],
  ...['com.google', 'com.hazelcast', 'com.microsoft', 'com.mongodb', 'com.mysql', 'com.netflix', 'com.rabbitmq'],
  ...['com.squareup', 'com.zaxxer', 'io.dropwizard', 'io.grpc', 'io.lettuce', 'io.micrometer', 'io.micronaut'],
  ...['io.netty', 'io.opentelemetry', 'io.prometheus', 'io.quarkus', 'io.reactivex', 'io.undertow', 'io.vertx'],
  ...['org.apache', 'org.aspectj', 'org.bouncycastle', 'org.bson', 'org.codehaus', 'org.eclipse', 'org.elasticsearch'],
  ...['org.glassfish', 'org.h2', 'org.hibernate', 'org.jboss', 'org.jooq', 'org.json', 'org.mariadb', 'org.objectweb'],
  ...['org.postgresql', 'org.rocksdb', 'org.slf4j', 'org.springframework', 'org.xerial', 'org.yaml'],
  ...['com.github.luben', 'com.yammer', 'fleetflame', 'io.ktor', 'net.jpountz', 'org.jetbrains'],
  ...['junit', 'org.assertj', 'org.gradle', 'org.junit', 'org.mockito', 'org.openjdk.jmh', 'org.testng'],
  ...['net.rubygrapefruit', 'org.hamcrest', 'worker.org.gradle'],
  ...[
    'com.dynatrace',
    'com.typesafe',
    'joptsimple',
    'org.HdrHistogram',
    'org.antlr',
    'org.pcollections',
    'org.snakeyaml',
  ],
];

/** Publishers of many libraries, whose next segment names the library. */
const PUBLISHERS = ['org.apache', 'org.eclipse', 'org.codehaus', 'org.glassfish', 'com.google', 'com.fasterxml'];
const LONGER_PREFIXES = [...PUBLISHERS, 'com.github', 'io.github', 'com.sun', 'ch.qos', 'software.amazon'];
const TWO_SEGMENT_ROOTS = /^(com|org|net|edu|gov|dev|java|javax|jdk|sun|jakarta|redis|[a-z]{2})$/;
const JAVA_NAME = /^[\p{L}_$][\p{L}\p{N}_$]*(\.[^.\s:]+)+$/u;
const SHARED_OBJECT = /\.so(\.\d+)*$/;

/** Whether a dotted name is `prefix` or lies below it. `com.shop` does not cover `com.shopping`. */
function isUnder(name: string, prefix: string): boolean {
  return name.startsWith(prefix) && (name.length === prefix.length || '.$'.includes(name[prefix.length]));
}

function isUnderAny(name: string, prefixes: readonly string[]): boolean {
  return prefixes.some((prefix) => isUnder(name, prefix));
}

/** Imported text gives no kinds, so there a name shaped like `Class.method` counts as Java. */
export function isJava(name: string, kind: FrameKind): boolean {
  return kind === 'java' || (kind === 'unknown' && JAVA_NAME.test(name) && !SHARED_OBJECT.test(name));
}

export function isJdk(javaName: string): boolean {
  return isUnderAny(javaName, JDK_PREFIXES) && !isUnderAny(javaName, OUTSIDE_JDK);
}

/** Where `HashMap.get` starts in `java.util.HashMap.get`. */
export function classStart(javaName: string): number {
  return javaName.lastIndexOf('.', javaName.lastIndexOf('.') - 1) + 1;
}

/** A Java function's package; for other code, its kind in round brackets. */
export function packageOf(name: string, kind: FrameKind): string {
  if (!isJava(name, kind)) return kind === 'marker' ? name : `(${kind === 'unknown' ? 'native' : kind})`;
  return name.slice(0, Math.max(0, classStart(name) - 1)) || DEFAULT_PACKAGE;
}

/** The leading segments that by convention name a package's library: samples do not say which jar it came from. */
export function libraryOf(packageName: string): string {
  const segments = packageName.split('.', 3);
  if (isUnderAny(packageName, LONGER_PREFIXES)) return segments.join('.');
  return segments.slice(0, TWO_SEGMENT_ROOTS.test(segments[0]) ? 2 : 1).join('.');
}

/** With no `ownPrefixes`, Java code that is neither the JDK's nor a well-known library's is taken as own. */
export function originOf(name: string, kind: FrameKind, ownPrefixes: readonly string[]): Origin {
  if (kind === 'marker') return 'unattributed';
  if (!isJava(name, kind)) return 'runtime';
  if (isUnderAny(name, ownPrefixes)) return 'own';
  if (isJdk(name)) return 'jdk';
  return ownPrefixes.length > 0 || isUnderAny(name, LIBRARY_PREFIXES) ? 'third-party' : 'own';
}

/** Reads a list such as `com.shop.*, org/acme`. */
export function parsePrefixes(text: string): string[] {
  const prefixes = text.split(/[\s,]+/).map((prefix) => prefix.replaceAll('/', '.').replace(/\.?\*{0,2}$/, ''));
  return [...new Set(prefixes.filter((prefix) => prefix !== ''))];
}
