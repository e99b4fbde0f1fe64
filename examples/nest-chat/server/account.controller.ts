import { Body, Controller, Get, Post, Redirect, Session, UnauthorizedException } from '@nestjs/common';
import { SteerqService } from 'steerq/nest';
import { ShopService, type Account } from './shop.service.js';

/** Private context: tools and `instructions` get it, but neither the page nor the model does. */
export type ChatContext = Pick<Account, 'apiKey' | 'plan'>;

interface LoginSession {
  account?: Account;
}

@Controller('api')
export class AccountController {
  constructor(
    private readonly shop: ShopService,
    private readonly steerq: SteerqService,
  ) {}

  @Post('login')
  @Redirect('/')
  logIn(@Body() form: { username?: string; password?: string } = {}, @Session() session: LoginSession): void {
    session.account = this.shop.findAccount(form.username, form.password);
    if (!session.account) throw new UnauthorizedException('Wrong username or password.');
  }

  /** The page calls this on load, and again whenever its token has expired. */
  @Get('chat-token')
  async createChatToken(@Session() { account }: LoginSession): Promise<{ chatId: string; token: string }> {
    if (!account) throw new UnauthorizedException();
    const chatId = `shop:${account.username}`;
    const context: ChatContext = { apiKey: account.apiKey, plan: account.plan };
    const { token } = await this.steerq.mintToken({
      session: chatId,
      sender: { id: account.username, role: 'customer' },
      context,
      // The customer approves calls, and so needs their arguments. The default view, `chat`, hides them.
      view: 'full',
      ttlSeconds: Number(process.env.TOKEN_TTL_SECONDS ?? 900),
    });
    return { chatId, token };
  }
}
