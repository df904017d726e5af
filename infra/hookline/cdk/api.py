"""The HTTP API: a fixed list of routes for partners, and everything under /admin for IAM principals."""

from collections.abc import Mapping

from aws_cdk import Stack
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_certificatemanager as acm
from aws_cdk.aws_apigatewayv2_authorizers import HttpIamAuthorizer
from aws_cdk.aws_apigatewayv2_integrations import HttpLambdaIntegration
from constructs import Construct

from hookline.cdk.findings import acknowledge
from hookline.cdk.functions import Functions
from hookline.cdk.log_groups import log_group

STAGE = "$default"
_KEYED = "The function checks the partner's API key or sign-in link."
_OPEN = "It is the same for everyone, and holds no partner's data."
_READS = {
    **dict.fromkeys(("GET /me", "GET /events", "GET /deliveries", "GET /deliveries/{sequence}"), _KEYED),
    **dict.fromkeys(("GET /endpoints", "GET /event-types", "GET /stats", "POST /ping"), _KEYED),
    **dict.fromkeys(("GET /examples", "POST /examples"), _KEYED),
    **dict.fromkeys(("GET /portal", "GET /guide", "GET /openapi.json"), _OPEN),
}
_CHANGES = dict.fromkeys(
    ("POST /endpoints", "PATCH /endpoints/{name}", "DELETE /endpoints/{name}", "POST /endpoints/{name}/rotate-secret"),
    "The function checks the partner's managing link.",
)
_ACCESS_LOG = (
    '{"at":"$context.requestTime","ip":"$context.identity.sourceIp","route":"$context.routeKey",'
    '"status":"$context.status","ms":"$context.responseLatency","request":"$context.requestId"}'
)


class Api(Construct):
    def __init__(self, scope: Construct, id: str, *, functions: Functions, log_days: int) -> None:
        super().__init__(scope, id)
        self.http_api = gateway.HttpApi(self, "Http", api_name=Stack.of(self).stack_name, create_default_stage=False)
        reader = HttpLambdaIntegration("Partner", functions.partner_api)
        self._add_routes(reader, _READS)
        # The default route serves `/portal/`, since no route may end in a slash. API Gateway tries it last.
        rest = gateway.HttpRoute(
            self, "Rest", http_api=self.http_api, route_key=gateway.HttpRouteKey.DEFAULT, integration=reader
        )
        acknowledge(rest, "APIG4", _KEYED)
        self._add_routes(HttpLambdaIntegration("PartnerChanges", functions.partner_changes), _CHANGES)
        staff, by_iam = HttpLambdaIntegration("Staff", functions.staff_api), HttpIamAuthorizer()
        for method, path in ((gateway.HttpMethod.ANY, "/admin/{proxy+}"), (gateway.HttpMethod.POST, "/admin/events")):
            self.http_api.add_routes(path=path, methods=[method], integration=staff, authorizer=by_iam)
        access_logs = log_group(self, "AccessLogs", log_days)
        # Each route has its own allowance, so neither partners nor producers can use up staff's.
        self._stage = gateway.CfnStage(
            self,
            "Stage",
            api_id=self.http_api.api_id,
            stage_name=STAGE,
            auto_deploy=True,
            default_route_settings=gateway.CfnStage.RouteSettingsProperty(
                throttling_rate_limit=50, throttling_burst_limit=100
            ),
            access_log_settings=gateway.CfnStage.AccessLogSettingsProperty(
                destination_arn=access_logs.log_group_arn, format=_ACCESS_LOG
            ),
        )

    def serve_at(self, domain: str, certificate: acm.ICertificate) -> gateway.DomainName:
        """Gives the API its own name. Its generated name goes on working, so no partner has to change at once."""
        name = gateway.DomainName(self, "Domain", domain_name=domain, certificate=certificate)
        gateway.CfnApiMapping(
            self, "Mapping", api_id=self.http_api.api_id, domain_name=name.name, stage=self._stage.ref
        )
        return name

    def _add_routes(self, integration: HttpLambdaIntegration, reasons: Mapping[str, str]) -> None:
        """Adds routes that have no authoriser. `reasons` says for each route why it needs none."""
        for key, reason in reasons.items():
            method, path = key.split()
            (route,) = self.http_api.add_routes(
                path=path, methods=[gateway.HttpMethod[method]], integration=integration
            )
            acknowledge(route, "APIG4", reason)
