"""usage: django_shop.py PORT. A Django site with DEBUG on, under its own threaded server."""
import functools
import queue
import sys
import threading

import django
from django.conf import settings
from planting import payload, sites_of

settings.configure(
    DEBUG=True, SECRET_KEY="test", ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], LOGGING_CONFIG=None,
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth"],
    MIDDLEWARE=["django.middleware.common.CommonMiddleware", f"{__name__}.Auditor"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}},
    EMAIL_BACKEND="django.core.mail.backends.locmem.EmailBackend",
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
    CACHES={"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache",
                        "OPTIONS": {"MAX_ENTRIES": 10**6}}})
django.setup()

from django import db, dispatch, forms, http, template, urls, views  # noqa: E402
from django.contrib.auth.models import User  # noqa: E402
from django.core import cache, mail, management, wsgi  # noqa: E402
from django.core.servers import basehttp  # noqa: E402

ordered = dispatch.Signal()
IMPORTS = queue.Queue()


class Auditor:
    def __init__(self, get_response):
        self.get_response, self.seen = get_response, []

    def __call__(self, request):
        request.remember = self.seen.append
        return self.get_response(request)


class Basket(views.View):
    lines = []


class Search(forms.Form):
    words = forms.CharField()


class Prices:
    @functools.lru_cache(maxsize=None)
    def of(self, number):
        return number


# answer: \.seen\b
def site_middleware(request):
    request.remember(payload())


# answer: locmem\._caches|\._cache \(
def site_cache(request):
    cache.cache.set(payload()[-20:].strip(), payload(), None)


# answer: ordered\.receivers \(
def site_signal(request):
    text = payload()
    ordered.connect(lambda **_: text, weak=False)


# answer: mail\.outbox \(
def site_mail(request):
    mail.outbox.append(mail.EmailMessage("order", payload()))


# answer: Basket\.lines \(.* -> User
def site_models_in_a_class(request):
    Basket().lines.append(User(username=payload()))


# answer: lru_cache of django_shop\.Prices\.of
def site_cached_method(request):
    prices = Prices()
    prices.text = payload()
    prices.of(1)


# answer: Search\.(base|declared)_fields.*\.validators \(
def site_form_validators(request):
    Search().fields["words"].validators.append(len)
    Search.base_fields["words"].validators.append(functools.partial(max, payload()))


# answer: \.queries_log \(
def site_queries(request):
    if request:
        return IMPORTS.put(None)
    with db.connection.cursor() as cursor:
        cursor.execute(f"select '{payload()}'")


def import_for_ever():
    while True:
        site_queries(IMPORTS.get())


def plant(request):
    for site in sites_of(globals()):
        site(request)
    return http.HttpResponse("planted")


def work(request):
    page = template.Template("{% for user in users %}{{ user.username|upper }}{% endfor %}")
    return http.HttpResponse(page.render(template.Context({"users": User.objects.all()})) + ".")


urlpatterns = [urls.path("plant", plant), urls.path("work", work)]
mail.outbox = []
management.call_command("migrate", verbosity=0)
User.objects.bulk_create(User(username=f"user{number}") for number in range(20))
threading.Thread(target=import_for_ever, daemon=True).start()
basehttp.run("127.0.0.1", int(sys.argv[1]), wsgi.get_wsgi_application(), threading=True)
