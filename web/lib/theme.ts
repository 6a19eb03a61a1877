import { useSyncExternalStore } from 'react';

export type Theme = 'light' | 'dark';

const STORAGE_KEY = 'fleetflame.theme';
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const listeners = new Set<() => void>();
/** Reading a style makes the browser bring all styles up to date, which a repaint should not wait for. */
const values = new Map<string, string>();
let chosen: string | null = null;

function systemTheme(): Theme {
  return systemIsDark.matches ? 'dark' : 'light';
}

function apply(): void {
  document.documentElement.dataset.theme = chosen ?? systemTheme();
  values.clear();
  for (const listener of listeners) listener();
}

export function savedTheme(): string | null {
  return localStorage.getItem(STORAGE_KEY);
}

/** Applies the `saved` theme, or with none, the system's as it changes. */
export function followTheme(saved: string | null = null): void {
  chosen = saved;
  apply();
  systemIsDark.addEventListener('change', apply);
}

/** Choosing the system's own theme goes back to following the system. */
export function setTheme(theme: Theme): void {
  chosen = theme === systemTheme() ? null : theme;
  if (chosen) localStorage.setItem(STORAGE_KEY, chosen);
  else localStorage.removeItem(STORAGE_KEY);
  apply();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useTheme(): Theme {
  return useSyncExternalStore(subscribe, () => (document.documentElement.dataset.theme === 'dark' ? 'dark' : 'light'));
}

/** The value of a CSS variable, for drawing on a canvas. */
export function themeValue(variable: string): string {
  const value = values.get(variable) || getComputedStyle(document.documentElement).getPropertyValue(variable).trim();
  values.set(variable, value);
  return value;
}
