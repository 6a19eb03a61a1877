/** What to replace in a name. `hint` is a cheap test that spares most names the pattern. */
interface Rule {
  hint: string;
  pattern: RegExp;
  keep: string;
}

// Every pattern starts with a literal and has only bounded repeats, so each runs in linear time.
const FUNCTION_RULES: readonly Rule[] = [
  // Lambda classes: a counter up to JDK 20, or their method and a hash; then a hash (JDK 8) or an address.
  {
    hint: '$$Lambda',
    pattern:
      /(\$\$Lambda)(?:\$\d{1,10}|(\$[A-Za-z_][\w$]{0,200}?)\$\d{1,10}(?=[./+]\d))?(?:[./+_](?:0x[\da-f]{1,16}|[\dA-F]{16}|\d{1,10})\b){0,2}/g,
    keep: '$1$2',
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
  // Spring Data.
  { hint: '_Accessor_', pattern: /(_Accessor)_-?[a-z\d]{4,7}(?=\.)/, keep: '$1' },
  { hint: '_Instantiator_', pattern: /(_Instantiator)_-?[a-z\d]{4,7}(?=\.)/, keep: '$1' },
  // Scripts of Groovy, Nashorn and Scala's toolbox.
  { hint: 'cript', pattern: /^([Ss]cript)(?:\d{1,40}|_[\da-f]{32})(?=[.$])/, keep: '$1' },
  {
    hint: 'nashorn',
    pattern: /(scripts[./]Script)(?:\$Recompilation)?(?:\$\d{1,10}[A-Z]{0,255}){0,2}(?=\$)/,
    keep: '$1',
  },
  { hint: '__wrapper$', pattern: /(__wrapper)(?:\$\d{1,10})?\$[\da-f]{32}/g, keep: '$1' },
  // Clojure numbers its inner functions, named or not, and the methods of protocols.
  { hint: '__', pattern: /__(?<=\$[^$./]{1,100}__)\d{1,10}(?:(?:__auto__)?__\d{1,10}){0,3}(?=[.$])/g, keep: '' },
  { hint: '$eval', pattern: /(\$eval)\d{1,10}(?=[.$])/g, keep: '$1' },
  // Trino and Presto: the time or the query's id, and a counter.
  { hint: '$gen', pattern: /(\$gen[./]\w{1,200}?)_\d{8}_\d{6}_\w{1,60}/, keep: '$1' },
  // Flink SQL's operators are in no package. Only their names tell them from anonymous classes, such as `Main$1`.
  {
    hint: '$',
    pattern:
      /^((?:Stream|Batch)Exec[A-Z]\w{1,40}|\w{0,40}(?:AggsHandler|AggregateWith(?:out)?Keys|Equaliser)|(?:Source|Sink)Conversion|KeyProjection|(?:Condition|Lookup)Function|WatermarkGenerator|TableFunctionCollector|JoinTableFuncCollector)\$\d{1,10}(?=[.$])/,
    keep: '$1',
  },
];

/** Removes the parts of a generated Java name that differ from run to run. Other names come back unchanged. */
export function normaliseFunctionName(name: string): string {
  let normal = name;
  for (const { hint, pattern, keep } of FUNCTION_RULES) {
    if (normal.includes(hint)) normal = normal.replace(pattern, keep);
  }
  return normal;
}

/** Code that has no symbol is named by its library's file or path. JNA unpacks its libraries as `.tmp`. */
const LIBRARY =
  /^(?:\/(?:[^/]{1,200}\/){0,50})?([\w+.-]{1,200}\.(?:so(?:\.\d{1,10}){0,4}|dylib|jnilib|tmp))(?: \(deleted\))?$/;
/** Libraries that a jar unpacks get a random name on each run: a UUID, or a long in decimal or in hex. */
const RANDOM_PART = /-?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|-?[\da-f]{16}(?=\.)|\d{10,24}/g;
/** glibc picks one of several versions of a function to suit the processor, such as `__memmove_evex_unaligned_erms`. */
const LIBC_VARIANT =
  /^__([a-z][a-z\d_]{1,20}?)_(?:sse2|sse4_?[12]|ssse3|avx(?:2|512)?|evex(?:512)?|erms|fma4?|sve|a?simd|a64fx|mops)(?:_\w{1,40})?$/;
/** So does HotSpot, for the stubs that copy and fill arrays. Without AVX-512, it does not call a copy "conjoint". */
const ARRAY_STUB =
  /^(?:arrayof_)?(jbyte|jshort|jint|jlong|oop|checkcast)(?:_conjoint)?((?:_disjoint)?_arraycopy|_fill)(?:_uninit|_avx3){0,2}$/;
/** Other stubs whose names depend on the processor or the JDK. */
const STUB_NAMES = new Map([
  ...['Sin', 'Cos', 'Tan', 'Exp', 'Log', 'Log10', 'Pow'].flatMap((name): [string, string][] => [
    [`d${name.toLowerCase()}`, `libm${name}`],
    [`libmD${name.toLowerCase()}`, `libm${name}`],
  ]),
  ['avx2_sort', 'simd_sort'],
  ['avx512_sort', 'simd_sort'],
  ['avx2_partition', 'simd_partition'],
  ['avx512_partition', 'simd_partition'],
  ['foward_copy_longs', 'forward_copy_longs'],
  ['ghash_processBlocks_wide', 'ghash_processBlocks'],
  ['ghash_processBlocks_small', 'ghash_processBlocks'],
]);

/** The name of a library, with no folder and no random part, if this is the file or the path of one. */
export function libraryName(text: string): string | undefined {
  return LIBRARY.exec(text)?.[1].replace(RANDOM_PART, '');
}

/** Gives code that is not Java the same name in every run and on every processor. */
export function normaliseNativeName(name: string): string {
  return libraryName(name) ?? STUB_NAMES.get(name) ?? name.replace(LIBC_VARIANT, '$1').replace(ARRAY_STUB, '$1$2');
}

const MAX_POOL_LENGTH = 120;

/** In order of trial: the JVM's own numbered names, which stay; a URL and what follows; a UUID; long hex; any digits. */
const VARYING_PART =
  /\b(C[12]|G1)\b|\bhttps?:\/\/.+|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?<![a-z\d])(?:0x)?(?=[a-f]*\d)[\da-f]{6,}(?![a-z\d])|\d+/gis;

/** Where the text starts that a server adds to a thread's name for one request. A number may be `N` by now. */
const REQUEST_TEXT = new RegExp(
  [
    // An HTTP method, a URL, a path that is no IP address, or the query of one.
    /(?<![A-Za-z])(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)(?:\s(?![Ww]orker|[Tt]hread|[Pp]ool)|[:_-]?\/)/,
    /\b[A-Za-z][A-Za-z\d+]{0,20}:\/\/|(?<![\w)\]>.])\/(?![\dN]{1,3}\.)[\w~%]|\?/,
    // SQL.
    /\b(?:SELECT|INSERT|UPDATE|MERGE|CALL|WITH)\s(?![Ww]orker|[Tt]hread|[Pp]ool)/,
    /\b[Ss]elect\s(?:\*|.{1,200}?(?:,|\s(?:from|FROM)\s))/,
    /\b(?:[Ii]nsert\sinto|[Dd]elete\sfrom|[Uu]pdate\s\S{1,100}\sset)\s/,
    // A mail address; a key whose value is no number; quoted text.
    /[\w.+%]{1,64}@[\w-]{1,63}\.[A-Za-z]{2}/,
    /(?:(?<=[\s[({,;|])[\w.-]{1,40})?=(?![\dN]{1,20}(?![\w@.-]))|(?<=[\s[(])(?:ur[il]|user(?:name)?|query|sql):/,
    /"|(?<!\w)'(?![\dN]{1,20}')/,
    // Free text: in square brackets after the name, or some words that are set off from a thread's number.
    /\s\[(?!#?[\dN]{1,20}\])|(?<=.)\[[^\]\s]{0,100}\s|(?<=\d|(?<![A-Z])N)(?::|\s[-:|])\s\S{1,100}\s\S|[\r\n]/,
  ]
    .map(({ source }) => source)
    .join('|'),
  's',
);

/** Names that look like such text but are fixed, and tell pools apart: WebLogic's, Camel's, Mule's and one of Kafka's. */
const FIXED_START = new RegExp(
  [
    /^(?:\[[A-Z]{1,10}\] )?ExecuteThread: '[\dN]{1,9}' for queue: '[^']{1,100}'/,
    /^Camel \([^)]{1,100}\) thread #[\dN]{1,9} - [\w-]{1,30}:\/\/[\w./-]{1,100}(?=\?|$)/,
    /^\[MuleRuntime\][\w.]{1,30}: \[[\w.-]{1,100}\]/,
    /^\/config\/changes-event-process-thread/,
  ]
    .map(({ source }) => source)
    .join('|'),
);

/** `query-7 [GET /account?user=ann]` gives `query-7`. Such text may be private, and would make a pool of each request. */
export function withoutRequestText(threadName: string): string {
  const fixed = FIXED_START.exec(threadName)?.[0].length ?? 0;
  const start = threadName.slice(fixed).search(REQUEST_TEXT);
  if (start < 0) return threadName;
  return threadName.slice(0, fixed + start).replace(/[\s[({<:;,|=_-]{1,20}$/, '') || 'request';
}

/** Tomcat names its threads by port, and by address too if it is bound to one. */
const ADDRESS_AND_PORT = /-(?:N\.N\.N\.N|N(?::N){7})-N(?=-)/;

/** The name that a thread shares with the rest of its pool: `pool-1-thread-7` gives `pool-N-thread-N`. */
export function threadPool(threadName: string): string {
  const start = threadName.slice(0, MAX_POOL_LENGTH * 4);
  const pool = withoutRequestText(start.replace(VARYING_PART, (_, fixed: string | undefined) => fixed ?? 'N').trim());
  return [...pool.replace(ADDRESS_AND_PORT, '-N')].slice(0, MAX_POOL_LENGTH).join('') || 'unnamed';
}
