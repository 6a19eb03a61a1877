import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { takeKeyFromLink } from './access/key.ts';
import { App } from './app.tsx';
import { prefetchTypes, queryClient } from './lib/api.ts';
import { followTheme, savedTheme } from './lib/theme.ts';
import './styles/index.css';

followTheme(savedTheme());
takeKeyFromLink();
// Pasting the link over an open page loads nothing.
addEventListener('hashchange', takeKeyFromLink);
prefetchTypes();

createRoot(document.getElementById('root') as HTMLElement).render(
  <QueryClientProvider client={queryClient}>
    <App />
  </QueryClientProvider>,
);
