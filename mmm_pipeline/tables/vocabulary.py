"""The words by which headers and labels are understood, in every file that is read.

Each constant is a choice of regular expressions, in lower case and without accents, as `plain` gives them.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from .names import words

# Rows and columns that add up others.
TOTAL = (
    r"(grand |sub ?|sous |eind)?(totals?|totaal|totale|totaux|totalt)( general| geral| complessivo)?"
    r"|sum|summe|zwischensumme|gesamt\w*|insgesamt|suma|summa|razem|yhteensa|i alt|toplam"
    r"|合計|総計|合计|总计|합계|итого|всего"
)
ALL = r"all|alle|tous|toutes|todos|todas|tutti|overall|combined|national|nationwide|multiple|various|mixed"
AVERAGE = r"avg|average|mean|median|durchschn\w*|moy|moyen|moyenne|medio|prom|promedio|gem|gemiddelde?"

# Time and place.
YEAR = r"year|yr|jahr|annee|ano|anno|jaar|年"
MONTH = r"month|mon|mth|monat|mois|mes|mese|maand|月"
WEEK = r"week|wk|weeks|weeknummer|weeknr|woche|kalenderwoche|kw|cw|semaine|semana|settimana|週"
DAY = r"day|tag|jour|dia|giorno|dag|日"
DATE = rf"date|datum|fecha|data|dt|ds|time|timestamp|period|periode|starts|日付|{DAY}|{WEEK}|{MONTH}"
GEO = r"geo|region|market|dma|state|country|territory|area|city|land|bundesland|pays|pais|paese|regio|regione"

# What tells rows apart.
CHANNEL = r"channel|platform|network|medium|media|publisher|source|kanal|kanaal|canal|canale|medio|plataforma"
CAMPAIGN = (
    r"campaigns?|kampagnen?\w*|campagne|campana|campagna|campanha|kampania|キャンペーン"
    r"|ad ?(set|group|squad)|insertion order|line item|placement"
)
CURRENCY = r"currency|wahrung|wahrungscode|devise|moneda|divisa|valuta|moeda|通貨"
NET = r"net|netto\w*|net(te)?s?|net[oa]s?|nett[oei]"
GROSS = r"gross|brutto\w*|brute?s?|brut[oa]s?|lord[oei]"
ACTUAL = r"actuals?|ist|real|reel|realise"
PLANNED = (
    r"budgets?|budgeted|\w+budget|presupuesto|orcamento|予算|bid|cap|limit|remaining"
    r"|plan|planned|forecast|target|goal|soll|prevu"
)

# Money that goes out. Spend is on media, where a cost may be of anything.
SPEND = (
    r"spend|spends|spent|spending|adspend|mdsp|investments?|billed charge|werbe(kosten|ausgaben)|mediakosten"
    r"|ausgaben|ausgegebener|inversion|investissements?|investimento|gastos?|gastado|depenses?|spesa|speso"
    r"|valor usado|uitgaven|besteed|消化金額"
)
COST = r"costs?|kosten|couts?|costes?|costos?|costi|custos?|koszt|kostnad|費用|费用|비용|расходы?|стоимость"
AMOUNT = r"amount|value|betrag|wert|montant|valeur|importe|importo|valor|bedrag"
OTHER_COST = (
    r"goods|cogs|costs? of (sales|revenue)|(unit|product|operating|fixed|variable) costs?|shipping|freight"
    r"|fulfill?ment|payroll|salary|salaries|wages|labou?r|staff|rent|overheads?|profit|margin|tax|taxes|vat"
    r"|duties|returns|refunds?|customers? spend|basket|envio|impuestos|versand\w*|personal(kosten)?|livraison"
)

# Money and customers that come in.
REVENUE = (
    r"revenues?|turnover|gmv|\w*umsatz|umsatze|erlose?|ingresos?|facturacion|chiffre d affaires|ca (ht|ttc)"
    r"|revenus?|recettes|fatturato|ricavi|receita|faturamento|omzet|omsattning|przychody?|売上高?|выручка"
)
SALES = r"sales|ventas|ventes|vendite|vendas|verkaufe|verkopen"
OUTCOME = r"outcome|kpi|y"
COUNT = (
    r"conversions?|conv|orders|sign ?ups|installs|leads|bookings|purchases|subscriptions|transactions|units"
    r"|quantity|qty|registrations|new customers|bestellungen|absatz|commandes|pedidos|unidades|conversiones"
    r"|ordini|bestellingen|customers|items sold"
)

# Figures that are neither.
PER = r"per|por|pro|par|je"
RATE = (
    rf"{AVERAGE}|rate|ratio|share|pct|percent|percentage|roas|roi|acos|ctr|cvr|aov|sov|growth|change"
    r"|tasa|taux|quote|anteil"
)
UNIT_PRICE = r"e?cp[acilmpv]|cac"
DERIVED = (
    r"[ymq]td|cum|cumul\w*|kumul\w*|acumulad\w|lifetime|to date|running|rolling|ly|py|yoy|wow|lag\d*|lagged"
    r"|(last|prior|previous) (year|week|month|period)|prev|vorjahr"
    r"|log|ln|adstock\w*|saturated|scaled|normali[sz]ed|effect|contribution"
)
EXPOSURE = r"impressions?|impr|imps|[gt]rps?|tvrs?|mdip|impressionen|impresiones|impressioni|impressoes"
ENGAGEMENT = (
    r"clicks?|klicks|clics?|cliques|reach|frequency|views|visits|visitors|sessions|users|interactions|results"
    r"|engagements?|likes|followers|swipe ups|swipes|opens|sends|event count|key events|reichweite|alcance"
)
ORGANIC = r"organic|newsletter"
CONTROL = (
    r"control|prices?|preis|precio|prix|prezzo|preco|prijs|promo|promos|promotions?|promocion|aktion|discounts?"
    r"|rabatt|descuento|remise|markdown|mrkdn|holidays?|hldy|feiertag|festivo|events?|competitors?|distribution"
    r"|temperature|temperatur|temperatura|temp|weather|rain|rainfall|unemployment|inflation"
)
COUNTER = rf"id|row|no|nr|nbr|number|index|unnamed|column|t|trend|dayofyear|quarter|qtr|{YEAR}|{DATE}"

# Names of channels, and what may stand beside one.
MEDIA = (
    r"tv|television|tele|fernsehen|ctv|ott|b?vod|olv|radio|audio|podcasts?|print|press|presse|prensa|stampa"
    r"|newspapers?|magazines?|inserts|flyers|leaflets|catalogs?|catalogues?|d?ooh|outdoor|out of home|billboards?"
    r"|plakat|affichage|exterior|cinema|kino|cine|search|sea|sem|ppc|shopping|pmax|performance max|social"
    r"|display|banners?|programmatic|native|video|affiliates?|influencers?|sponsorships?|e ?mail|direct mail|sms"
    r"|retargeting|remarketing|prospecting|digital|google|adwords|you ?tube|dv360|bing|microsoft|meta|facebook|fb"
    r"|instagram|tik ?tok|snap|snapchat|pinterest|linked ?in|twitter|reddit|amazon|criteo|taboola|outbrain|spotify"
)
MEDIA_QUALIFIER = (
    r"paid|brand|branded|non|nonbrand|generic|online|offline|linear|connected|local|national|regional|long|short"
    r"|form|performance|awareness campaigns?|other|and|\d+|us|uk|de|fr|es|it|nl"
)
ADVERTISING = r"media|marketing|ads?|advertising|paid|channels|werbung|publicidad|publicite"


@lru_cache(2**14)
def plain(text: str) -> str:
    """Return the text's words without accents: `cout total` for `Coût_Total`."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    return words(unicodedata.normalize("NFC", bare))


def mentions(choices: str, text: str) -> bool:
    """Whether one of the choices is among the text's words."""
    return re.search(rf"\b({choices})\b", plain(text)) is not None


def only(choices: str, text: str) -> bool:
    """Whether the text has words, and each is one of the choices."""
    return bool(plain(text)) and not without(choices, text)


def without(choices: str, text: str) -> str:
    """The text's other words."""
    return " ".join(re.sub(rf"\b({choices})\b", " ", plain(text)).split())


def first_named(choices: str, headers: Iterable[str]) -> str | None:
    """The first header that says one of the choices and nothing more, as `Region` and `Region name` do."""
    filler = rf"name|code|id|start|starting|of|{ADVERTISING}"
    return next(
        (each for each in headers if mentions(choices, each) and only(f"{choices}|{filler}", each)), None
    )


def is_called_total(label: str) -> bool:
    """Return whether it is like `Grand total` or `Total: Search`, and unlike `Total Video`, which may be a name."""
    return re.fullmatch(TOTAL, plain(re.split(r":|：| [-–] ", label)[0])) is not None  # noqa: RUF001
