import { quote, UserError } from '../errors.ts';
import { unwrapped } from './settings.ts';

// agent/native/probes/pattern.cpp applies the same rules inside the JVM.

const MAX_PROBE_PATTERN_BYTES = 256;
/** In one JVM at a time. */
export const MAX_PROBES = 16;

/** The probe runs on these classes, and the JIT swaps many of their methods for code that no probe would count. */
const PROTECTED_PREFIXES = ['java.', 'jdk.', 'sun.', 'com.sun.crypto.', 'fleetflame.probes.'];

function faultOf(pattern: string): string | undefined {
  if (pattern === '') return 'it is empty';
  if (new TextEncoder().encode(pattern).length > MAX_PROBE_PATTERN_BYTES) {
    return `it is longer than ${MAX_PROBE_PATTERN_BYTES} bytes`;
  }
  const stray = /[^\w$.*<>\-\u00c0-\u1fff\u3040-\ud7ff\p{L}]/u.exec(pattern)?.[0];
  if (stray) return `it holds ${quote(stray)}; join names with dots, and leave out parameters`;
  const names = pattern.split('.');
  if (names.length < 2 || names.includes('')) return 'it needs a class and a method, with a dot between names';
  if (pattern.startsWith('*')) return 'it starts with *, so it would match classes that the probe itself runs on';
  const [literal] = pattern.split('*');
  const reached = PROTECTED_PREFIXES.find(
    (prefix) => literal.startsWith(prefix) || (literal !== pattern && prefix.startsWith(literal)),
  );
  if (reached) return `it reaches into ${reached}*, which the probe itself or the JIT depends on; probe the caller`;
  const [owner, last] = names.slice(-2);
  if (literal === pattern && names.length > 2 && /^[a-z][a-z\d_]*$/.test(owner) && /^[A-Z]/.test(last)) {
    return 'it names a class; add .* for all its methods';
  }
  return undefined;
}

/** Checks a pattern of method names, such as `com.shop.Cart.*`, and returns it without surrounding space or quotes. */
export function parseProbePattern(text: string): string {
  const pattern = unwrapped(text);
  const fault = faultOf(pattern);
  if (fault) throw new UserError(`Cannot probe ${quote(pattern)}: ${fault}. A pattern looks like com.shop.Cart.*`);
  return pattern;
}
