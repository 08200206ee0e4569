import { CHANNEL_EVENTS, USER_EVENTS } from "../api/payloads.ts";

const CONVERSATIONS = ["channels", "groups", "im", "mpim"];

/** All that the app may do. It reads only the conversations that it is invited to, and cannot join one by itself. */
export const BOT_SCOPES = [
  ...CONVERSATIONS.flatMap((kind) => [`${kind}:history`, `${kind}:read`]),
  ...["app_mentions:read", "chat:write", "chat:write.customize", "files:read", "files:write", "im:write"],
  ...["users:read", "users:read.email"],
].sort();

/** Returns the app's manifest. With `requestUrl` it uses the Events API, and otherwise Socket Mode. */
export function manifestOf(requestUrl?: string) {
  const address = requestUrl ? { request_url: requestUrl } : {};
  const events = ["app_mention", ...CONVERSATIONS.map((kind) => `message.${kind}`), ...CHANNEL_EVENTS, ...USER_EVENTS];
  return {
    display_information: { name: "Wardroom", description: "Your team's agents, with your permissions." },
    features: {
      app_home: { home_tab_enabled: false, messages_tab_enabled: true, messages_tab_read_only_enabled: false },
      bot_user: { display_name: "Wardroom", always_online: true },
    },
    oauth_config: { scopes: { bot: BOT_SCOPES } },
    settings: {
      event_subscriptions: { ...address, bot_events: events },
      interactivity: { is_enabled: true, ...address },
      socket_mode_enabled: !requestUrl,
      org_deploy_enabled: false,
      token_rotation_enabled: false,
    },
  };
}
