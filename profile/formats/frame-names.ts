import { classTag, type FrameKind, type FunctionInfo, MAX_NAME_LENGTH, marker, threadTag } from '../model.ts';
import { libraryName, normaliseFunctionName, normaliseNativeName, threadPool } from '../normalise.ts';

/** The suffixes of FlameGraph and async-profiler: JIT-compiled, inlined, interpreted, C1, kernel and waker. */
const KIND_SUFFIX = /_\[([ji01kw])\]$/;
/** The class starts with a capital or holds a `$`, which tells it from Go's `compress/flate.NewWriter`. */
const JAVA_METHOD =
  /^(?:[a-z_$][\p{ID_Continue}$]*[./])+(?:[\p{Lu}\p{Lo}]|\w*\$)[\p{ID_Continue}$]*\.[\p{ID_Continue}$<>-]+$/u;
/** What tools put around a Java method: a return type before it; parameters, and a line or a bytecode index, after. */
const DECORATED_METHOD =
  /^(?<returns>[\p{ID_Continue}$.]+(?:\[\])* )?(?<method>[^\s():@]+)(?<parameters>\([^()]*\)[^\s():@]*)?(?::(?<line>-?\d{1,9})|@-?\d{1,9})?$/u;
/** `app/models/User.rb:12` has the shape of a method and its line. */
const SOURCE_FILE = /\.(?:[cm]?[jt]sx?|py|rb|php|rs|go|lua|cs|c|cc|cpp|h|hpp)$/;
/** perf-map-agent writes `Lshop/Cart;::total`, and FlameGraph's collapser makes that `shop/Cart:::total`. */
const PERF_METHOD = /^(?:L(?=[a-z_][^/:]*\/|[A-Z]))?([^\s:;]+)[:;]::([^\s:(]+)(?:\(.*)?$/;
const ASYNC_PROFILER_THREAD = /^\[(?:(.*) )?tid=\d+\]$/s;
const OWN_TAG = /^\[(thread|class): (.*)\]$/s;

/** JFR puts a hash after a hidden class's address. */
const HIDDEN_CLASS_HASH = /(?<=[./+]0x[\da-f]{8,16})[./]\d{1,10}(?=\.)/;
const MAX_CLASS_LENGTH = 500;
const PRIMITIVES: Record<string, string> = {
  Z: 'boolean',
  B: 'byte',
  C: 'char',
  S: 'short',
  I: 'int',
  J: 'long',
  F: 'float',
  D: 'double',
};
/** How async-profiler ends a stack of an allocation or a lock: with a class, and a suffix that here means no more. */
const CLASS_LEAF =
  /^((?:[\p{ID_Continue}$]+[./])*(?:\p{Lu}[\p{ID_Continue}$./+]*|boolean|byte|char|short|int|long|float|double)(?:\[\])*)_\[[ik]\]$/u;

/** Where the varying part of a generated name was, Pyroscope's converter puts `_`, and the eBPF profiler `+<hidden>`. */
const BLANKED_TAIL =
  /(\$\$Lambda)\$?_(?=\.)|(GeneratedMethodAccessor)_(?=\.)|(\$\$EnhancerBySpringCGLIB)\$\$_(?=\.)|\+<hidden>/;
/** A native function after its library, as converters write it. They leave a bare dot where there is no library. */
const IN_LIBRARY = /^(?:([\w+.-]{1,200}\.so(?:\.\d{1,10}){0,4}|\[?vdso\]?(?=.__))[.`]|\.)([A-Za-z_/].*)$/;
/** async-profiler's names for a failed walk, which only its collapsed text has in brackets. */
const FAILED_WALK =
  /^(?:(?:unknown|not_walkable)(?:_not)?_Java|unknown|unknown_state|no_Java_frame|no_class_load|GC_active|thread_exit|deopt|safepoint|skipped|break_\w+|storage_overflow|jvmtiError)$/;

function normalised(name: string): string {
  const unhashed = name.includes('0x') ? name.replace(HIDDEN_CLASS_HASH, '') : name;
  return normaliseFunctionName(unhashed.replace(BLANKED_TAIL, '$1$2$3'));
}

/** A function that is not Java, with the file name of its library if that is known. */
export function nativeFunction(library: string, symbol: string): FunctionInfo {
  if (library === '' && FAILED_WALK.test(symbol)) return marker(`[${symbol}]`);
  return { name: normaliseNativeName(symbol), file: '', kind: library.startsWith('libjvm.') ? 'jvm' : 'native' };
}

/** The tag of an allocated or locked class, from its name in Java or in the JVM: `[[B` gives `byte[][]`. */
export function importedClass(text: string): FunctionInfo {
  const [, brackets = '', element = text] = /^(\[+)(.+)$/.exec(text) ?? [];
  const primitive = brackets && element.length === 1 ? PRIMITIVES[element] : undefined;
  const name = primitive ?? (brackets ? element.replace(/^L(.*);$/, '$1') : element);
  // The rules for generated names expect a method to follow.
  const className = normalised(`${name}.m`).slice(0, -'.m'.length).replaceAll('/', '.');
  return classTag(className + '[]'.repeat(brackets.length));
}

/** The class that a stack of an allocation or a lock ends in, if this last frame is one. */
export function importedClassLeaf(text: string): FunctionInfo | undefined {
  const name = text.length <= MAX_CLASS_LENGTH ? CLASS_LEAF.exec(text)?.[1] : undefined;
  const isMethod = name !== undefined && /\p{Lu}[\p{ID_Continue}$]*\.[\p{Ll}\p{Lo}][\p{ID_Continue}$]*$/u.test(name);
  return name === undefined || isMethod ? undefined : importedClass(name);
}

/** A marker, or a tag. Tools name code that has no symbol by its library in brackets. */
function bracketed(text: string): FunctionInfo {
  const [, tag, value] = OWN_TAG.exec(text) ?? [];
  if (tag) return tag === 'thread' ? threadTag(value) : classTag(value);
  const thread = ASYNC_PROFILER_THREAD.exec(text);
  if (thread) return threadTag(threadPool(thread[1] ?? 'unnamed'));
  const library = libraryName(text.slice(1, -1));
  return marker(library ? `[${library}]` : text);
}

/** The Java method that a frame names, if it is one. `isJitted` says that its suffix was a JVM's, or perf's for any JIT. */
function javaMethod(text: string, isJitted: boolean): { name: string; line: number } | undefined {
  if (text.length > MAX_NAME_LENGTH) return undefined;
  const [, holder, perfMethod] = PERF_METHOD.exec(text) ?? [];
  if (holder) return { name: normalised(`${holder}.${perfMethod}`), line: 0 };
  const { returns, method, parameters, line } = DECORATED_METHOD.exec(text)?.groups ?? {};
  // With no parameters, a word before the method is a part of some other name.
  if (method === undefined || (returns && !parameters) || (line && SOURCE_FILE.test(method))) return undefined;
  const name = normalised(method);
  // A class in no package is known only by what is around it.
  const isJava =
    JAVA_METHOD.test(name) ||
    (isJitted && (method === text || method.includes('.'))) ||
    (Boolean(returns) && JAVA_METHOD.test(`_.${name}`));
  return isJava ? { name, line: Math.max(0, Number(line ?? 0)) } : undefined;
}

/** Gives a frame from another tool the name and kind that our own agent would, and its line if the name has one. */
export function importedFrame(text: string, file = '', knownKind?: FrameKind): { info: FunctionInfo; line: number } {
  const suffix = KIND_SUFFIX.exec(text)?.[1];
  const bare = suffix ? text.slice(0, -'_[j]'.length) : text;
  if (bare.startsWith('[') && bare.endsWith(']')) return { info: bracketed(bare), line: 0 };
  const kind = suffix === 'k' ? 'kernel' : knownKind;
  const isJitted = suffix !== undefined && suffix !== 'w';
  if (kind === undefined && suffix === undefined) {
    const [, library = '', symbol] = IN_LIBRARY.exec(bare) ?? [];
    if (symbol !== undefined && (library !== '' || !symbol.includes('.') || libraryName(symbol)))
      return { info: nativeFunction(library, symbol), line: 0 };
    if (bare.startsWith('/') && libraryName(bare)) return { info: nativeFunction('', bare), line: 0 };
  }
  const java = kind === 'java' ? { name: normalised(bare), line: 0 } : kind ? undefined : javaMethod(bare, isJitted);
  if (java?.name) {
    // Some tools mark the JVM's stubs as compiled Java code.
    const name = java.name.includes('.') ? java.name.replaceAll('/', '.') : normaliseNativeName(java.name);
    return { info: { name, file, kind: 'java' }, line: java.line };
  }
  const name = kind === 'kernel' ? bare : normaliseNativeName(normalised(bare));
  return { info: { name: name || '[unknown]', file, kind: kind ?? (isJitted ? 'java' : 'unknown') }, line: 0 };
}

export function importedFunction(text: string, file = '', knownKind?: FrameKind): FunctionInfo {
  return importedFrame(text, file, knownKind).info;
}
