"""A company's own app with all of a platform team's settings on, and with cdk-nag attached."""

from tests.infra.conftest import Synthesised

CERTIFICATE = "arn:aws:acm:us-east-1:111122223333:certificate/12345678-1234-1234-1234-123456789012"


def all_on(directory):
    from aws_cdk import App, Environment, Stack, Validations, aws_certificatemanager, aws_kms
    from cdk_nag import AwsSolutionsChecks

    from hookline.cdk import Hookline

    app = App(outdir=str(directory), context={"aws:cdk:bundling-stacks": []})
    stack = Stack(app, "Hookline", env=Environment(account="111122223333", region="us-east-1"))
    Hookline(
        stack,
        "Hookline",
        alert_email="none",
        encryption_key=aws_kms.Key(stack, "CompanyKey", enable_key_rotation=True),
        log_retention_days=365,
        tracing=True,
        domain="hooks.example.com",
        certificate=aws_certificatemanager.Certificate.from_certificate_arn(stack, "Certificate", CERTIFICATE),
    )
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    app.synth()
    return Synthesised(directory)
