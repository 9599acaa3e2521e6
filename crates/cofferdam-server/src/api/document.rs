//! What all operations of the OpenAPI document have in common.

use utoipa::OpenApi as _;
use utoipa::openapi::path::{Operation, Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Object, OpenApi, Ref, Required, ResponseBuilder, Type};

use super::problem::{MEDIA_TYPE, Problem};

const SCHEME: &str = "token";
/// Those that a path may hold, in braces.
const PATH_PARAMETERS: [(&str, &str); 5] = [
    ("sandbox", "A sandbox's name"),
    ("process", "A process's id"),
    ("id", "The id of any verdict on it"),
    ("task", "A task's id"),
    ("artefact", "An artefact's name"),
];

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "cofferdam",
        description = "Sandboxes in which every write is staged, judged, and landed whole or not at all."
    ),
    components(schemas(Problem))
)]
struct Frame;

pub(super) fn frame() -> OpenApi {
    Frame::openapi()
}

pub(super) fn complete(mut document: OpenApi) -> OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme(SCHEME, bearer);
    for (path, item) in &mut document.paths.paths {
        for operation in [&mut item.get, &mut item.put, &mut item.post, &mut item.delete].into_iter().flatten() {
            complete_operation(path, operation);
        }
    }
    document
}

fn complete_operation(path: &str, operation: &mut Operation) {
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let failure = ResponseBuilder::new().description("The request failed").content(MEDIA_TYPE, problem);
    operation.responses.responses.insert("default".to_owned(), failure.build().into());
    operation.tags = None;
    if path != "/healthz" {
        operation.security = Some(vec![SecurityRequirement::new(SCHEME, Vec::<String>::new())]);
    }
    if path.starts_with("/v1/") {
        let parameters = operation.parameters.get_or_insert_default();
        for (name, about) in PATH_PARAMETERS.iter().filter(|(name, _)| path.contains(&format!("{{{name}}}"))) {
            parameters.push(text(name, about, ParameterIn::Path, Required::True).into());
        }
        let about = "One that /v1/workspaces lists. By default, the one that the server started in";
        parameters.push(text("workspace", about, ParameterIn::Query, Required::False).into());
    }
}

fn text(name: &str, about: &str, place: ParameterIn, required: Required) -> Parameter {
    let parameter = ParameterBuilder::new().name(name).description(Some(about)).parameter_in(place).required(required);
    parameter.schema(Some(Object::with_type(Type::String))).build()
}
