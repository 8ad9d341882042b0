import { useMutation } from "@tanstack/react-query";
import { answer, api, ApiError } from "../api/client";
import { useLoginOptions } from "../api/session";
import { t } from "../i18n";
import { Button, CopyButton } from "../ui/basics";
import { Failure, Loaded } from "../ui/requests";
import { Door } from "./Door";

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
  const isSpent = redeem.error instanceof ApiError && redeem.error.status === 401;
  return (
    <Door title={t("login.title")}>
      <p className="muted">{t("login.linkOnce")}</p>
      <Failure error={redeem.error} />
      {isSpent ? (
        <a className="button" href="/">
          {t("login.otherwise")}
        </a>
      ) : (
        <Button
          className="primary"
          autoFocus
          disabled={redeem.isPending || redeem.isSuccess}
          onClick={() => redeem.mutate()}
        >
          {t("login.action")}
        </Button>
      )}
    </Door>
  );
}
