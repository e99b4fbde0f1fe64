import { randomUUID } from 'node:crypto';
import { NestFactory } from '@nestjs/core';
import type { NestExpressApplication } from '@nestjs/platform-express';
import session from 'express-session';
import { AppModule } from './app.module.js';

const app = await NestFactory.create<NestExpressApplication>(AppModule);
app.use(session({ secret: randomUUID(), resave: false, saveUninitialized: false, cookie: { sameSite: 'strict' } }));
app.useStaticAssets('public');
// Lets steerq hand over its runs and stop its Redis.
app.enableShutdownHooks();
await app.listen(process.env.PORT ?? 3000, '127.0.0.1');
console.log(`Open ${await app.getUrl()}`);
