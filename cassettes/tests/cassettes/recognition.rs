//! Each kind of secret in each syntax, and the code and prose that only mention one.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use mcpreel_cassettes::{Redaction, Redactor, Side};
use serde_json::{Value, json};

use crate::support::*;

/// Where a value stands, in the syntaxes in which servers return source and configuration.
const CONTEXTS: &[&str] = &[
    "API_KEY=@",
    "export GITHUB_TOKEN=\"@\"\n",
    "docker run -e STRIPE_KEY=@ image",
    "TOKEN=${GH_TOKEN:-@}",
    "ENV API_KEY @",
    "curl -u ada:@ https://example.com",
    "curl -H 'Authorization: token @' https://example.com",
    "authorization: bearer @",
    "machine example.com login ada password @",
    "//registry.example.com/:_authToken=@",
    "[default]\naws_secret_access_key = @\n",
    "[db]\r\npassword = @\r\n",
    "api_key = \"@\" # rotate",
    "client_secret = \x27\x27\x27@\x27\x27\x27",
    "db:\n  password: @\n",
    "db:\n\t- token: '@'\n",
    "api_key: |\n  @\nother: 1",
    "env:\n- name: DB_PASSWORD\n  value: @\n- name: HOST\n  value: db",
    "env:\n  - name: \"API_TOKEN\"\n    value: \"@\"\n",
    "API_KEY = \"@\"",
    "SECRET_KEY: str = '@'",
    "connect(user='ada', password='@')",
    "os.environ[\"OPENAI_API_KEY\"] = \"@\"",
    "os.getenv('API_KEY', '@')",
    "api_key = SecretStr(\"@\")",
    "const apiKey = '@';",
    "const token: string = `@`;",
    "new Client({ apiKey: \"@\", retries: 3 })",
    "const key = process.env.API_KEY || '@';",
    "const API_KEY: &str = \"@\";",
    "apiKey := \"@\"",
    "['password' => '@']",
    "$password = \"@\";",
    "define('DB_PASSWORD', '@');",
    "provider \"aws\" {\n  secret_key = \"@\"\n}",
    "variable \"db_password\" {\n  type    = string\n  default = \"@\"\n}",
    "DefaultEndpointsProtocol=https;AccountName=a;AccountKey=@;EndpointSuffix=core",
    "Driver=x;Uid=ada;Pwd=@;",
    "CREATE USER ada IDENTIFIED BY '@';",
    "<add key=\"Password\" value=\"@\" />",
    "-API_KEY=@\n+API_KEY=",
    "\n-  password: @\n",
    "+const secret = \"@\"",
    "client_secret=@&grant_type=client_credentials",
    "user=ada&password=@&next=1",
    "--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n@\r\n--b--",
    r#"{"name":"Password","type":"textbox","target":"e7","value":"@"}"#,
    r#"{"element":"Password field","ref":"e7","text":"@"}"#,
    r#"{"text":"@","element":"API key input"}"#,
    r##"{"selector":"#password","value":"@"}"##,
    "await page.getByRole('textbox', { name: 'Password' }).fill('@');",
    "- textbox \"Password\" [ref=e7]: @",
    "Your API key: @",
    "- **Password:** @\n",
    "**API Key**: `@`",
    "CREATE ROLE app LOGIN PASSWORD '@';",
    "create user ada identified by '@';",
    "API_KEY_OPENAI=@\n",
    r#"{"SecretString":"@"}"#,
    "[1] <add key=\"ApiKey\" value=\"@\" />",
    "SECRET_KEY_BASE=@\n",
    "DB_PASSWORD_PROD=@",
    "OPENAI_API_KEY_BACKUP=@",
    r#"{"element":"Password input field on login form","text":"@"}"#,
    r#"{"name":"Password *","value":"@"}"#,
    r#"{"name":"Password (required)","value":"@"}"#,
    "await page.fill('#password', '@');",
    "   - name: DB_PASSWORD\n-    value: @\n",
    "data:\n  tls.key: @\n",
    "    client-key-data: @\n",
    r#"["app", "--password", "@"]"#,
    "args:\n  - --password\n  - @\n",
    "env(\"SECRET_KEY\", default=\"@\")",
    "os.environ.get(\"SECRET_KEY\") or \"@\"",
    r#"{"db_password":{"value":"@","sensitive":true}}"#,
    "<add key=\"ApiKey\" value=\"@\" />",
    "define('NONCE_SALT', '@');",
    "mysql -u root -p@ shop",
    "docker login -u ada -p @",
    "Set-Cookie: id=\"@\"; Path=/",
];

/// Where only its shape shows a token to be one.
const BARE: &[&str] =
    &["@", "use @.", "-@\n", "\n-@", "${GH:-@}", "(\"@\")", "https://x:y@h/@?a", "a=1&b=@", "[1] = @,"];

/// A provider, and its token: `a` is a letter or a digit, `U` a capital or a digit, `h` hexadecimal, `d` a digit.
const PROVIDERS: &str = "1Password ops_eyJ{a260}|Adobe p8e-{a32}|age AGE-SECRET-KEY-1{U58}|Airtable pat{a14}.{h64}|\
    Alibaba LTAI{a20}|Anthropic sk-ant-api03-{a93}AA|Artifactory AKCp{a69}|Atlassian ATATT3{a180}={U8}|AWS AKIA{U16}|\
    Azure {a3}8Q~{a34}|Bedrock ABSK{a120}==|Brevo xkeysib-{h64}-{a16}|Buildkite bkua_{h40}|Cerebras csk-{a48}|\
    CircleCI CCIPAT_{a22}_{h40}|ClickHouse 4b1d{a38}|Clojars CLOJARS_{h60}|Cloudflare v1.0-{h24}-{h146}|\
    Contentful CFPAT-{a43}|Databricks dapi{h32}|DigitalOcean dop_v1_{h64}|Docker dckr_pat_{a27}|Doppler dp.pt.{a43}|\
    Dropbox sl.{a140}|Duffel duffel_live_{a43}|Dynatrace dt0c01.{U24}.{U64}|EasyPost EZAK{a54}|Facebook EAAM{a120}|\
    Figma figd_{a40}|Flutterwave FLWSECK_TEST-{h32}-X|Fly fm2_{a120}|Frame.io fio-u-{a64}|GitHub ghp_{a36}|\
    GitLab glpat-{a20}|Google AIza{a35}|GoogleOAuth ya29.{a35}|Grafana glsa_{a32}_{h8}|Groq gsk_{a52}|\
    Harness pat.{a22}.{a24}.{a20}|Heroku HRKU-AA{a58}|HubSpot pat-na1-{h8}-{h4}-{h4}-{h4}-{h12}|HuggingFace hf_{a34}|\
    Infracost ico-{a32}|LangSmith lsv2_pt_{h32}_{h10}|Linear lin_api_{a40}|MaxMind {a6}_{a29}_mmk|Netlify nfp_{a36}|\
    NewRelic NRAK-{U27}|Notion ntn_{d11}{a35}|npm npm_{a36}|NVIDIA nvapi-{a64}|Octopus API-{U26}|OpenAI sk-proj-{a156}|\
    OpenShift sha256~{a43}|Perplexity pplx-{a48}|Pinecone pcsk_{a6}_{a63}|PlanetScale pscale_tkn_{a43}|PostHog phx_{a43}|\
    Postman PMAK-{h24}-{h34}|Prefect pnu_{a36}|Pulumi pul-{h40}|PyPI pypi-AgEIcHlwaS5vcmc{a150}|ReadMe rdme_{a70}|\
    Render rnd_{a28}|Replicate r8_{a37}|RubyGems rubygems_{h48}|Scalingo tk-us-{a48}|SendGrid SG.{a22}.{a43}|\
    Sentry sntryu_{h64}|SettleMint sm_pat_{a16}|Shippo shippo_live_{h40}|Shopify shpat_{h32}|Slack xoxb-{d12}-{d13}-{a24}|\
    SonarQube squ_{h40}|Sourcegraph sgp_{h40}|Square sq0atp-{a22}|Stripe whsec_{a32}|Supabase sbp_{h40}|\
    Tailscale tskey-auth-{a12}-{a32}|Tavily tvly-{a32}|Telegram {d10}:AA{a33}|Terraform {a14}.atlasv1.{a67}|\
    Twilio SK{h32}|Typeform tfp_{a59}|Vault hvs.{a90}|xAI xai-{a80}";

/// Fills in a token's pattern, in the same way for the same seed.
fn make_up(pattern: &str, seed: &mut u64) -> String {
    let mut parts = pattern.split(['{', '}']);
    let mut token = parts.next().unwrap().to_owned();
    while let (Some(random), Some(fixed)) = (parts.next(), parts.next()) {
        let alphabet: &[u8] = match &random[..1] {
            "a" => b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789",
            "U" => b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
            "h" => b"0123456789abcdef",
            _ => b"0123456789",
        };
        for _ in 0..random[1..].parse().unwrap() {
            *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            token.push(alphabet[(*seed >> 33) as usize % alphabet.len()].into());
        }
        token += fixed;
    }
    token
}

/// What is stored of text that a server returns, as it is and inside JSON text.
fn stored(text: &str) -> [String; 2] {
    let store = |text: &str| {
        let message = json!({"id": 1, "result": {"text": text}}).to_string();
        let stored = Redactor::new(Redaction::default()).message(Side::Server, json(&message)).into_owned();
        serde_json::from_slice::<Value>(&stored).unwrap()["result"]["text"].as_str().unwrap().to_owned()
    };
    let nested: Value = serde_json::from_str(&store(&json!({"file": text}).to_string())).unwrap();
    [store(text), nested["file"].as_str().unwrap().to_owned()]
}

/// Whether the value is hidden, whole, and nothing else is.
fn is_hidden(context: &str, value: &str) -> bool {
    let (before, after) = context.rsplit_once('@').unwrap();
    stored(&format!("{before}{value}{after}")).iter().all(|stored| {
        let placeholder = stored.strip_suffix(after).and_then(|rest| rest.rsplit_once("{{issued:"));
        placeholder.is_some_and(|(start, name)| {
            (start == before || context.contains("x:y@"))
                && name.ends_with("}}")
                && name.matches('}').count() == 2
        })
    })
}

#[test]
fn a_random_value_is_hidden_after_its_name_in_every_syntax() {
    let mut seed = 1;
    let values: Vec<_> =
        ["{a35}", "{h32}", "{a20}/{a10}+{a8}=="].repeat(40).iter().map(|it| make_up(it, &mut seed)).collect();
    let missed = CONTEXTS
        .iter()
        .filter_map(|context| Some((context, values.iter().find(|it| !is_hidden(context, it))?)));
    assert_eq!(missed.collect::<Vec<_>>(), []);
}

#[test]
fn the_token_of_every_provider_is_hidden_in_every_context() {
    let (mut seed, mut missed) = (1, Vec::new());
    assert!(PROVIDERS.split('|').count() >= 60);
    for (provider, pattern) in PROVIDERS.split('|').map(|row| row.split_once(' ').unwrap()) {
        for context in CONTEXTS.iter().chain(BARE) {
            let token = make_up(pattern, &mut seed);
            missed.extend((!is_hidden(context, &token)).then_some((provider, context, token)));
        }
    }
    assert_eq!(missed, []);
}

#[test]
fn a_password_as_people_make_it_is_hidden_whole() {
    let cases = [
        ("DB_PASSWORD=\"@\"", "two words"),
        ("DB_PASSWORD=@\nHOST=db", "ab;Zq9xW7vK"),
        ("DB_PASSWORD=@", "p@$$(w0rd)&more,x"),
        ("Server=a;Password=@;Timeout=1", "two words"),
        ("  POSTGRES_PASSWORD: @\n", "example"),
        ("  password: @\n", "correct-horse-battery"),
        ("password = @\n", "hunter2"),
        ("DB_PASSWORD=@", "*Zq9xW7vK"),
        ("Cookie: @\nAccept: */*", "theme=dark; sessionid=Zq9xW7vK"),
        ("spring.datasource.password=@\n", "MyPassword2024"),
        ("password: @ # old", "S3cr3t!pass"),
        ("password = '@'", "it\"s"),
        (r#"{"password": "@"}"#, "Correct horse battery staple"),
        (r#"{"password": "@"}"#, "$ecr3t"),
        (
            "@\n",
            "-----BEGIN PGP PRIVATE KEY BLOCK-----\nVersion: 1\n\nlQOYBF3x9Zq8vLm3Xr7Tk2Wp9\n=Ab3d\n-----END PGP PRIVATE KEY BLOCK-----",
        ),
        ("https://hooks.slack.com/services/@", "T024BE7LD/B024BE7LH/Zq8vLm3Xr7Tk2Wp9Zq8vLm3X"),
    ];
    let missed: Vec<_> = cases.iter().filter(|(context, value)| !is_hidden(context, value)).collect();
    assert!(missed.is_empty(), "{missed:?}");
}

#[test]
fn code_and_labels_that_mention_a_secret_stay_as_they_are() {
    let texts = [
        r#"{"cookie": ">=0.7.0", "registry-auth-token": "^5.0.1 || 6.x", "password": "${DB_PASSWORD}"}"#,
        r#"{"password": "Password", "forgotPassword": "Forgot your password?", "newPassword": "Mot de passe"}"#,
        r#"{"password": "Contraseña", "oldPassword": "パスワード", "api_key": "your-api-key-here"}"#,
        r#"{"name": "password_policy", "value": "strict"} {"input_token": "NextToken"}"#,
        "SECRET_KEY=os.environ['K'] API_TOKEN=settings.API_TOKEN DB_PASSWORD=$(cat /run/secret)",
        "api_key=settings.key_v2",
        "pub const REQ_NO_TOKEN: Flags = 16777216u32;\npub const CRED_PASSWORD: i32 = -131072i32;",
        "fn f(passwd : windows_core::PCWSTR, n: u32)\npub const DRIVER_KEY: windows_sys::core::PCSTR = s!(\"x\");",
        r#"USERNAME_PASSWORD = b"\x02""#,
        "Posts to the URL identified by `_endpoint`, for the user identified by 'login_name'.",
        r#"{"js-cookie": "workspace:*", "cookie": "latest", "tokenValue": "function"} S3_KEY=reports/2024/q1.csv"#,
        "**Password:** required\n**Token**: optional, see below\nTOKEN_ENDPOINT=https://a.example/9f3c71d2e8b40a65",
        "API_KEY_ID=9f3c71d2e8b40a659f3c71d2 PASSWORD_MIN=12 SECRET_STORE=vault",
        "errors.password = \"Too short\"; ['password' => 'required|min:8', 'password' => 'hashed']",
        "sql = \"SELECT * FROM u WHERE password = '\" + pw + \"'\"",
        r#"{"label":"Forgot password","text":"Click here to reset"} {"gen:secret":"openssl rand -hex 32"}"#,
        "TOKEN=`cat t`\nexistingSecret: postgres-auth-v2\nmysql -h db -p shop; mkdir -p build/debug_x86",
        "const STABLE_SECRET: SomeType_8 = 1",
        "password: str\nAPI_KEY: str\ntoken: Optional[str] = None\nsecret: Ed25519PrivateKey\n",
        "password = getpass(\"Password: \")\napi_key = config.get('api_key')\ntoken = tokens[i + 1]\n",
        "self.password = password\nclient_secret = client_secret_2\nsecret = sha256(key).digest()\n",
        "url = \"?password=\" + password + \"&token=\" + token",
        "type={visible ? \"password\" : \"text\"}",
        "if (password == \"\" || token === 'identifier') return; token = 'keyword.control';",
        "SECRET_KEY = 'AWS_SECRET_ACCESS_KEY'\nMETA_KEY = \"io.modelcontextprotocol/related-task\"",
        "r.password=null,t.at(-1)!=r.check;t.errorToken=!0),null}else{",
        "#define PEM_R_PROBLEMS_GETTING_PASSWORD 109\n<a accesskey=\"n\">",
        "postgres://user:password@localhost https://${USER}:${PASS}@host f\"Bearer {token}\"",
        "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx npm_config_user_agent_and_its_very_long_version_2",
        "hf_hub_download_with_retry_and_backoff_v2 task-sk-1a2b3c4d5e6f7a8b9c0d1e2f",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db\n- name: HOST\n  value: db-1234567",
        "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----",
    ];
    for text in texts {
        assert_eq!(stored(text), [text; 2]);
    }
}

#[test]
fn both_values_of_a_change_are_hidden_and_so_is_a_password_before_a_host() {
    let texts = [
        "   - name: DB_PASSWORD\n-    value: Zq9xW7vKold\n+    value: Zq9xW7vKnew\n",
        "~ password = \"Zq9xW7vKold\" -> \"Zq9xW7vKnew\"",
        "app:Zq9xW7vK@tcp(db:3306)/app",
    ];
    for stored in texts.into_iter().flat_map(stored) {
        assert!(!stored.contains("Zq9x"), "{stored}");
    }
}

#[test]
fn no_prefix_is_found_in_an_image() {
    let image = make_up(&"{a37}/{a29}+".repeat(20_000), &mut 1) + "/AKIAIOSFODNN7EXAMPLE/";
    for text in [image.replace('/', "_").replace('+', "-"), image] {
        assert!(stored(&text)[0] == text);
    }
}

#[test]
fn an_ordinary_word_is_hidden_only_under_its_name() {
    for side in [Side::Client, Side::Server] {
        let mut redactor = Redactor::new(Redaction::default());
        let mut store = |message: Value| lossy(redactor.message(side, json(&message.to_string())));
        assert!(
            !store(json!({"params": {"password": "Welcome", "secret": "administrator"}})).contains("admin")
        );
        assert!(
            store(json!({"params": {"text": "Welcome, administrator"}})).contains("Welcome, administrator")
        );
    }
}

#[test]
fn an_argument_that_names_a_resource_or_an_address_is_no_secret() {
    let arguments = json!({"params": {
        "secret": "db-credentials", "token": "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48", "credentials": "prod/api",
    }});
    let message = arguments.to_string();
    assert_eq!(lossy(Redactor::new(Redaction::default()).message(Side::Client, json(&message))), message);
}

#[test]
fn a_known_secret_is_hidden_in_base64_which_stays_valid() {
    let secret = "Zq8vLm3X?r7Tk2Wp9>Zq8vLm4Xr7Tk2Wp9";
    let redaction = Redaction { settings: vec![("MY_TOKEN".into(), secret.into())], ..Redaction::default() };
    let store = |text: &str| lossy(Redactor::new(redaction.clone()).text(Side::Server, text.as_bytes()));
    for (before, after) in (0..70).zip([0, 1, 2, 90].into_iter().cycle()) {
        let content = |secret: &str| [&vec![0xFF; before], secret.as_bytes(), &vec![b'z'; after]].concat();
        let (clear, hidden) = (content(secret), content("{{secret:MY_TOKEN}}"));
        let encoded = BASE64_STANDARD.encode(&clear);
        let wrapped = encoded.as_bytes().chunks(76).map(lossy).collect::<Vec<_>>().join("\n");
        for text in [&encoded, &wrapped] {
            assert_eq!(
                store(&format!("Basic {text}, ")),
                format!("Basic {}, ", BASE64_STANDARD.encode(&hidden))
            );
        }
        let in_url = store(&BASE64_URL_SAFE_NO_PAD.encode(&clear)).replace('-', "+").replace('_', "/");
        assert_eq!(in_url.trim_end_matches('='), BASE64_STANDARD.encode(&hidden).trim_end_matches('='));
    }
}
