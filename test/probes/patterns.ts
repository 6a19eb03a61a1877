/** Patterns that the server and the JVM must both refuse, with words of the cause that both give. */
export const REFUSED_PATTERNS: [pattern: string, cause: string][] = [
  ['Cart', 'needs a class and a method'],
  ['shop..add', 'needs a class and a method'],
  ['shop.Cart.', 'needs a class and a method'],
  ['com.shop.Cart', 'names a class'],
  ['shop/Cart.add', 'join names with dots'],
  ['shop.Cart.add(int)', 'leave out parameters'],
  ['shop.Cart.add”', 'join names with dots'],
  ['shop.Cart.«add', 'join names with dots'],
  ['shop.Cart。add', 'join names with dots'],
  ['*.toString', 'starts with *'],
  ['java.lang.System.nanoTime', 'reaches into java.*'],
  ['java.util.HashMap.*', 'reaches into java.*'],
  ['j*.get', 'reaches into java.*'],
  ['sun.nio.*', 'reaches into sun.*'],
  ['com.*', 'reaches into com.sun.crypto.*'],
  ['fleetflame.probes.*', 'reaches into fleetflame.probes.*'],
  [`shop.${'x'.repeat(256)}`, 'longer than 256 bytes'],
];

export const ALLOWED_PATTERNS = [
  'com.shop.Cart.*',
  'com.shop.*',
  'com.shop.*Service.find*',
  'com.shop.Cart$Item.<init>',
  'Main.run',
  'javax.sql.*',
  'größe.Maß.wert',
  'shop.Clock.µs',
];
