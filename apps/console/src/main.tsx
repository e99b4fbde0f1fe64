import { render } from 'preact';
import { App } from './app.js';
import { startFocusRecovery } from './ui/focus-recovery.js';

startFocusRecovery();
render(<App hasLogin={'login' in document.body.dataset} />, document.body);
