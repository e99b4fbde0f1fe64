// Strict fakes of the chat platforms, which the real SDKs connect to. Node also runs these files directly, without Jest.
export * from './channels-cluster.ts';
export * from './fake-bridged-platform.ts';
export * from './fake-discord.ts';
export * from './fake-platform.ts';
export * from './fake-slack.ts';
export * from './fake-teams.ts';
export * from './fake-telegram.ts';
export * from './fake-webhook-endpoint.ts';
export * from './fake-whatsapp.ts';
