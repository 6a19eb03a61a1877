/** What to replace in a name. `hint` is a cheap test that spares most names the pattern. */
interface Rule {
  hint: string;
  pattern: RegExp;
  keep: string;
}

// Every pattern starts with a literal and has only bounded repeats, so each runs in linear time.
const FUNCTION_RULES: readonly Rule[] = [
  // Lambda classes: a counter up to JDK 20, then a hash (JDK 8) or an address.
  {
    hint: '$$Lambda',
    pattern: /(\$\$Lambda)(?:\$\d{1,10})?(?:[./+_](?:0x[\da-f]{1,16}|\d{1,10})\b){0,2}/g,
    keep: '$1',
  },
  { hint: 'LambdaForm$', pattern: /(LambdaForm\$[A-Z]{2,3})\d{0,10}(?:[./+]\d{1,10}\b)?/g, keep: '$1' },
  // Any other hidden class. A method must follow, which spares native names such as "libc.so+0x29d90".
  { hint: '0x', pattern: /[./+]0x[\da-f]{8,16}(?=\.[A-Za-z_$<])/g, keep: '' },
  {
    hint: 'Accessor',
    pattern: /(reflect[./]Generated(?:Method|Constructor|SerializationConstructor)Accessor)\d{1,10}/g,
    keep: '$1',
  },
  { hint: '$Proxy', pattern: /(^|[./])(\$Proxy)\d{1,10}\b/g, keep: '$1$2' },
  { hint: 'proxy', pattern: /^(jdk[./]proxy)\d{1,10}\b/, keep: '$1' },
  // CGLIB, Spring and Guice.
  {
    hint: '$$',
    pattern:
      /(\$\$(?:(?:Enhancer|FastClass|KeyFactory)By[A-Za-z]{1,24}|SpringCGLIB(?:\$\$FastClass)?))\$\$[\da-f]{1,16}(?:_\d{1,4})?(?=[$.]|$)/g,
    keep: '$1',
  },
  // Byte Buddy, Hibernate and Mockito.
  {
    hint: '$',
    pattern:
      /(\$(?:HibernateProxy|ByteBuddy|MockitoMock|auxiliary|original|accessor))\$(?!accessor|original|auxiliary)[A-Za-z\d]{7,12}(?=[$.]|$)/g,
    keep: '$1',
  },
  { hint: '_$$_j', pattern: /(_\$\$_(?:jvst|javassist))[\da-f]{0,8}_[\da-f]{1,8}\b/g, keep: '$1' },
  // Groovy scripts, and Clojure's anonymous functions.
  { hint: 'cript', pattern: /^([Ss]cript)\d{1,40}(?=[.$])/, keep: '$1' },
  { hint: '__', pattern: /(\$(?:fn|reify|iter))__\d{1,10}(?=[.$])/g, keep: '$1' },
  { hint: '$eval', pattern: /(\$eval)\d{1,10}(?=[.$])/g, keep: '$1' },
];

/** Removes the parts of a generated Java name that differ from run to run. Other names come back unchanged. */
export function normaliseFunctionName(name: string): string {
  let normal = name;
  for (const { hint, pattern, keep } of FUNCTION_RULES) {
    if (normal.includes(hint)) normal = normal.replace(pattern, keep);
  }
  return normal;
}

const MAX_POOL_LENGTH = 120;

/** In order of trial: the JVM's own numbered names, which stay; a URL; a UUID; long hex; any digits. */
const VARYING_PART =
  /\b(C[12]|G1)\b|\bhttps?:\/\/\S+|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?<![a-z\d])(?:0x)?(?=[a-f]*\d)[\da-f]{6,}(?![a-z\d])|\d+/gi;

/** The name that a thread shares with the rest of its pool: `pool-1-thread-7` gives `pool-N-thread-N`. */
export function threadPool(threadName: string): string {
  const start = threadName.slice(0, MAX_POOL_LENGTH * 4);
  const pool = start.replace(VARYING_PART, (_, fixed: string | undefined) => fixed ?? 'N').trim();
  return [...pool].slice(0, MAX_POOL_LENGTH).join('') || 'unnamed';
}
