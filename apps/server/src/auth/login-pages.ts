import type { FastifyReply } from 'fastify';
import { HTML_CONTENT_TYPE, STRICT_PAGE_HEADERS } from '../admin/page-headers.js';

const LOGIN_FIELDS = `<label for="token">Operator token (<code>STEERQ_TOKEN</code>)</label>
  <input id="token" name="token" type="password" autocomplete="current-password" required autofocus>`;

/** `alert` is not escaped. */
export const sendLoginPage = (reply: FastifyReply, alert?: string): FastifyReply =>
  sendFormPage(reply, { title: 'Log in to steerq', button: 'Log in', fields: LOGIN_FIELDS, alert });

export const sendLogoutFailurePage = (reply: FastifyReply): FastifyReply =>
  sendFormPage(reply, {
    title: 'Log out of steerq',
    button: 'Log out',
    alert: 'You are still logged in, because Redis is unavailable. Try again.',
  });

interface FormPage {
  title: string;
  button: string;
  fields?: string;
  alert?: string;
}

/** The form posts to the page's own URL. */
const sendFormPage = (reply: FastifyReply, { title, button, fields = '', alert }: FormPage): FastifyReply =>
  reply.headers(STRICT_PAGE_HEADERS).type(HTML_CONTENT_TYPE).send(`<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="icon" href="${reply.server.basePath}/console/icon.svg">
<link rel="stylesheet" href="${reply.server.basePath}/console/main.css">
<body class="login">
<form method="post">
  <h1><img src="${reply.server.basePath}/console/icon.svg" alt="" width="30" height="30">steerq</h1>
  ${fields}
  ${alert ? `<p class="failure" role="alert">${alert}</p>` : ''}
  <button class="primary">${button}</button>
</form>
</html>`);
