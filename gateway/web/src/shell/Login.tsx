import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { answer, api } from "../api/client";
import { useLoginOptions } from "../api/session";
import { t } from "../i18n";
import { Button, CopyButton, Logo } from "../ui/basics";
import { useTitle } from "../ui/hooks";
import { Failure, Loaded } from "../ui/requests";
import { PreferencesMenu } from "./Preferences";

/** A screen with one thing to say, outside the workspace. */
export function Door({ title, children }: { title: string; children: ReactNode }) {
  useTitle(title);
  return (
    <main className="door">
      <div className="stack">
        <Logo size={52} />
        <h1>{title}</h1>
        {children}
      </div>
      <PreferencesMenu />
    </main>
  );
}

export function Login() {
  return (
    <Door title={t("login.title")}>
      <Loaded query={useLoginOptions()}>
        {({ login_url, sign_up_open, demo }) => {
          const command = `caravan admin login-link${demo ? " --demo" : ""}`;
          return login_url ? (
            <>
              <p className="muted">{t(sign_up_open ? "login.open" : "login.closed")}</p>
              <a
                className="button primary"
                href={`${login_url}?${new URLSearchParams({ return_to: location.pathname })}`}
              >
                {t("login.action")}
              </a>
            </>
          ) : (
            <>
              <p className="muted">{t("login.byLink")}</p>
              <div className="card row command">
                <code className="grow">{command}</code>
                <CopyButton text={command} />
              </div>
            </>
          );
        }}
      </Loaded>
    </Door>
  );
}

/** Previewers and mail scanners may run scripts, but they press no buttons. */
export function LoginLink() {
  const redeem = useMutation({
    mutationFn: () => answer(api.POST("/auth/link", { body: { token: location.hash.slice(1) } })),
    onSuccess: () => location.replace("/"),
  });
  return (
    <Door title={t("login.title")}>
      <p className="muted">{t("login.linkOnce")}</p>
      <Failure error={redeem.error} />
      <Button
        className="primary"
        autoFocus
        disabled={redeem.isPending || redeem.isSuccess}
        onClick={() => redeem.mutate()}
      >
        {t("login.action")}
      </Button>
    </Door>
  );
}
