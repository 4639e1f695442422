//! Gets a login. rmcp does the discovery, the registration, PKCE and the exchange of the code.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use mcpreel_cassettes::text::excerpt;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, OAuthClientConfig, OAuthHttpClient,
    OAuthHttpClientFuture, OAuthHttpRequest,
};
use serde_json::Value;

use super::{
    Login, Store,
    browser::{Query, Redirect, query_of},
    request,
    store::{Client, ClientKind, Tokens},
    token::lifetime_in,
};
use crate::{Remote, tell};

/// What the user has said of how to sign in.
pub struct SignIn {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub redirect_uri: Option<String>,
    /// Use the client credentials grant, and no browser.
    pub is_machine: bool,
    pub scopes: Vec<String>,
}

impl SignIn {
    pub const SECRET_VARIABLE: &str = "MCPREEL_CLIENT_SECRET";
}

/// Signs in and stores the login. The one before it stays unless all goes well.
pub async fn sign_in(remote: &Remote, how: SignIn, store: &Store) -> anyhow::Result<Login> {
    let server = remote.address();
    let (mut manager, metadata) = discover(remote).await?;
    let issuer = excerpt(metadata.issuer.as_ref().unwrap_or(&metadata.token_endpoint), 2000);
    let earlier = store.load(&server).unwrap_or_else(|error| {
        tell(format_args!("{error:#}, and will be replaced"));
        None
    });
    // What one issuer has given means nothing to another, and is none of its business.
    let earlier = earlier.filter(|earlier| earlier.issuer == issuer);
    let scopes = choose_scopes(&manager, &metadata, &how, earlier.as_ref()).await;
    let client = choose_client(&metadata, &how, earlier);
    let mut login = Login {
        server,
        resource: resource_of(&mut manager, &metadata).await?,
        issuer,
        scopes,
        client,
        token_endpoint: metadata.token_endpoint.clone(),
        tokens: Tokens::default(),
    };
    match &login.client.kind {
        ClientKind::Machine => login.renew(remote).await?,
        kind => {
            let registered = if let ClientKind::Given { redirect_uri } = kind { redirect_uri } else { &None };
            let redirect = Redirect::listen(how.redirect_uri.as_deref().or(registered.as_deref())).await?;
            ask_user(&mut manager, &metadata, &redirect, &mut login).await?;
        }
    }
    store.save(&login, &store.lock(&login.server).await?)?;
    Ok(login)
}

async fn discover(remote: &Remote) -> anyhow::Result<(AuthorizationManager, AuthorizationMetadata)> {
    let challenge = remote.challenge().await?;
    let http = Arc::new(Http(remote.clone()));
    let manager = AuthorizationManager::new_with_oauth_http_client(remote.address(), http).await?;
    let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await.map_err(plain)?;
    let mut metadata = found.metadata;
    if !found.source.is_discovered() {
        ensure!(challenge.is_some(), "it asks for no login, and names no authorization server");
        // A server of 2025-03-26 may have no metadata. That revision fixes the endpoints, and demands PKCE.
        metadata.code_challenge_methods_supported = Some(vec!["S256".into()]);
    }
    for endpoint in metadata.registration_endpoint.iter().chain([&metadata.token_endpoint]) {
        request::check_endpoint(endpoint)?;
    }
    Ok((manager, metadata))
}

/// The `resource` of the server's metadata, which rmcp has checked but tells only inside an authorization URL.
async fn resource_of(
    manager: &mut AuthorizationManager,
    metadata: &AuthorizationMetadata,
) -> anyhow::Result<String> {
    let mut bare = AuthorizationMetadata::default();
    bare.authorization_endpoint.clone_from(&metadata.token_endpoint);
    bare.token_endpoint.clone_from(&metadata.token_endpoint);
    manager.set_metadata(bare);
    manager.configure_client_id("unused")?;
    query_of(&manager.get_authorization_url(&[]).await?).remove("resource").context("it names no resource")
}

/// Those that the user names, or else the server; and those of the earlier login, so that a step up loses none.
async fn choose_scopes(
    manager: &AuthorizationManager,
    metadata: &AuthorizationMetadata,
    how: &SignIn,
    earlier: Option<&Login>,
) -> Vec<String> {
    const OFFLINE: &str = "offline_access";
    let mut scopes = earlier.map(|earlier| earlier.scopes.clone()).unwrap_or_default();
    let mut wanted =
        if how.scopes.is_empty() { manager.select_initial_scopes(&[]).await } else { how.scopes.clone() };
    // Alone, it would take the place of the issuer's default scopes.
    if !wanted.is_empty()
        && !how.is_machine
        && metadata.scopes_supported.iter().flatten().any(|it| it == OFFLINE)
    {
        wanted.push(OFFLINE.into());
    }
    for scope in wanted.iter().flat_map(|scopes| scopes.split_whitespace()) {
        if !scopes.iter().any(|known| known == scope) {
            scopes.push(scope.into());
        }
    }
    scopes
}

/// The client that the user names, now or earlier. Any other has yet to be registered, and has no id.
fn choose_client(metadata: &AuthorizationMetadata, how: &SignIn, earlier: Option<Login>) -> Client {
    let methods = metadata.additional_fields.get("token_endpoint_auth_methods_supported");
    let takes =
        |method: &str| methods.and_then(|all| all.as_array()).is_some_and(|all| all.contains(&method.into()));
    let posts_secret = takes("client_secret_post") && !takes("client_secret_basic");
    let (id, secret, kind) = match (how.client_id.clone(), earlier.map(|earlier| earlier.client)) {
        (Some(id), _) if how.is_machine => (id, how.client_secret.clone(), ClientKind::Machine),
        (Some(id), _) => {
            (id, how.client_secret.clone(), ClientKind::Given { redirect_uri: how.redirect_uri.clone() })
        }
        (None, Some(Client { id, secret, kind, .. })) if kind != ClientKind::Dynamic => {
            (id, how.client_secret.clone().or(secret), kind)
        }
        (None, _) => (String::new(), None, ClientKind::Dynamic),
    };
    Client { id, secret, posts_secret, kind }
}

/// The authorization code grant.
async fn ask_user(
    manager: &mut AuthorizationManager,
    metadata: &AuthorizationMetadata,
    redirect: &Redirect,
    login: &mut Login,
) -> anyhow::Result<()> {
    request::check_endpoint(&metadata.authorization_endpoint)?;
    ensure!(
        metadata.code_challenge_methods_supported.iter().flatten().any(|method| method == "S256"),
        "{} does not say that it supports PKCE with S256, without which MCP forbids signing in; \
         get a token in another way, and give it with --header",
        login.issuer
    );
    manager.set_metadata(metadata.clone());
    let scopes: Vec<_> = login.scopes.iter().map(String::as_str).collect();
    if login.client.kind == ClientKind::Dynamic {
        let registered = manager.register_client("mcpreel", &redirect.uri, &scopes).await;
        let config = registered.map_err(|error| {
            anyhow!("{}; register a client with {}, and give its --client-id", plain(error), login.issuer)
        })?;
        (login.client.id, login.client.secret) = (config.client_id, config.client_secret);
    }
    let mut config = OAuthClientConfig::new(&login.client.id, &redirect.uri);
    config.client_secret.clone_from(&login.client.secret);
    manager.configure_client(config).map_err(plain)?;
    let url = manager.get_authorization_url(&scopes).await.map_err(plain)?;
    let state = query_of(&url).remove("state").unwrap_or_default();
    let answer = redirect.visit(&url).await?;
    let (code, issuer) = (code_in(&answer, &state, &login.issuer)?, answer.get("iss").map(String::as_str));
    let tokens = manager.exchange_code_for_token_with_issuer(code, &state, issuer).await.map_err(plain)?;
    login.set_tokens(&serde_json::to_value(tokens)?)
}

fn code_in<'a>(answer: &'a Query, state: &str, issuer: &str) -> anyhow::Result<&'a str> {
    ensure!(
        answer.get("state").is_some_and(|its| its == state),
        "the browser came back with the wrong `state`, so its answer is not for this login; \
         close older sign-in tabs, and try again"
    );
    let Some(error) = answer.get("error") else { return Ok(answer.get("code").map_or("", String::as_str)) };
    // rmcp checks the issuer of a code. What an impostor says of an error is not to be shown either.
    ensure!(
        answer.get("iss").is_none_or(|its| its == issuer),
        "the answer is from another issuer than {issuer}"
    );
    let description = answer.get("error_description").map(|text| format!(": {text}")).unwrap_or_default();
    let why = excerpt(&format!("{error}{description}"), 300);
    match &**error {
        "access_denied" => bail!("consent was refused ({why})"),
        _ => bail!("{issuer} refused the request ({why})"),
    }
}

/// rmcp's errors quote what servers have said.
fn plain(error: AuthError) -> anyhow::Error {
    anyhow!(excerpt(&format!("{:#}", anyhow::Error::from(error)), 600))
}

struct Http(Remote);

impl OAuthHttpClient for Http {
    fn execute(&self, operation: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async {
            let response =
                request::send(&self.0, operation.request).await.map_err(|error| format!("{error:#}"))?;
            Ok(response.map(with_whole_lifetime))
        })
    }
}

/// rmcp takes only a whole number as a token's lifetime.
fn with_whole_lifetime(body: Vec<u8>) -> Vec<u8> {
    match serde_json::from_slice::<Value>(&body) {
        Ok(mut answer) if answer.get("expires_in").is_some() => {
            answer["expires_in"] = lifetime_in(&answer).map(|seconds| seconds.ceil() as u64).into();
            answer.to_string().into()
        }
        _ => body,
    }
}
