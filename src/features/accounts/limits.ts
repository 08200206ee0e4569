/** Accounts and signing in */
export const accountLimits = {
  /** A login link's life. After it, the link leads to the sign-in page. */
  linkSeconds: 24 * 3600,
  /** From leaving for the identity provider to coming back. Later, the sign-on must begin again. */
  signOnSeconds: 15 * 60,
  /** Unless `signIn.proxies` is set, all callers behind one proxy together get the sign-in attempts of this many addresses. */
  addressesPerProxy: 20,
  /** A display name. A longer one is refused. */
  displayNameCharacters: 80,
  /** An avatar. A larger one is refused, but the web app scales a picture down first. */
  avatarBytes: 128 * 1024,
  /** Groups of one person. More are refused. */
  groups: 200,
  /** Live tokens of one person or agent. Another is refused. */
  tokens: 1000,
  /** A token's label. A longer one is refused. */
  labelCharacters: 60,
  /** How often a server stores when each token and session was last used. A crash forgets the uses since. */
  lastUseSeconds: 5 * 60,
  /** Passkeys of one person. Another is refused. */
  passkeys: 20,
  /** How long after signing in a passkey can be added. */
  enrolSeconds: 3600,
  /** How long a passkey's challenge can be answered. */
  challengeSeconds: 5 * 60,
  /** Connected MCP clients of one person. Another is refused. */
  clients: 100,
  /** An OAuth code's life. After it, the client must ask again. */
  codeSeconds: 2 * 60,
  /** How long a used refresh token still gets the same successor. Later, it disconnects the client. */
  repeatSeconds: 30,
  /** Live access tokens of one client. The oldest ends. */
  accessTokens: 8,
  /** The id of a client that registers itself, which holds its name and addresses. A longer one is refused. */
  clientIdCharacters: 1500,
  /** The name that a client gives itself. The rest is cut. */
  clientNameCharacters: 60,
  /** Redirect addresses of one client. More are refused. */
  redirects: 20,
  /** One redirect address. A longer one is refused. */
  redirectCharacters: 500,
  /** A client ID metadata document. A larger one is refused. */
  documentBytes: 16 * 1024,
  /** The body of a request to a sign-in or OAuth route. A larger one is refused. */
  requestBytes: 64 * 1024,
} as const;
